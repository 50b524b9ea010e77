# Any domain, on any machine: the probe alone, and no word lists.
{}
