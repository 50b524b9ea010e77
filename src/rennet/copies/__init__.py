"""Find the copies of each photograph, the frames of one scene, and leaks between two sets.

A *picture* is the content of one or more byte-identical files, named by its MD5. A *link* says how
two pictures are related. A *group* is a photograph with all of its copies, and a *scene* is a set
of groups that show the same thing, such as the frames of a burst.

There are two methods. `hash` is the paper's rule on perceptual hashes (`hash_search`). `verified`,
the default, reduces each picture to a `sketch` with `keypoints`. It takes candidates from the
keypoints' votes and from an encoder's neighbours (`verified_search`, `voting`, `similar`), screens
them by their `outlines`, and checks the rest by aligning keypoints and comparing pixels (`compare`,
`alignment`, `agreement`). `groups` turns the links into groups and scenes, after the user's
`copy_fixes`.

Start with `search`.
"""
