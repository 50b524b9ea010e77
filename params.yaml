# docs/params.md in Rennet's repository describes every key.

# A folder or a zip with one subfolder per label, or with a manifest. It is only ever read.
archive: synthetic-sample

# What metrics/summary.json reports: raw, rescored or retrained. Changing it trains nothing.
label_space: raw

# Labels, splits and groups from a table, in place of class folders.
manifest:
  # A CSV, TSV, JSON Lines, Parquet or xlsx file: in the archive or on disk. It is only read.
  file: null
  # With no file, use the archive's metadata.csv, metadata.jsonl or records, if it has any.
  automatic: true
  # null finds each of these three by its usual names.
  path_column: null
  label_column: null
  split_column: null
  # Images of one group stay in one split. A pattern is searched in the path: 'patient(\d+)'.
  group_column: null
  group_pattern: null
  # The names of the labels 0, 1, 2 and so on.
  class_names: []
  # Labels whose images are dropped, such as [Not sure].
  leave_out: []

# Per-image work can run on a Ray cluster. Changing these reruns nothing.
cluster:
  address: null
  # A folder or a URL that every node can read. With null, they read this project's own folder.
  storage: null

ingest:
  shard_mb: 256

fingerprint:
  # reduced is faster. full gives imagehash's hashes, bit for bit.
  decode: reduced
  # What a folder stands for, where its name doesn't say: {google: source, lab B: test}.
  folders: {}

embed:
  model: ViT-B-32-quickgelu
  pretrained: openai

# Each image check flags the images that are past its threshold. data/flagged.csv lists them.
quality:
  # The flags that drop an image, such as [blank, dark, washed_out, blurry, tiny, odd_aspect].
  drop: []
  sharpness: 0.25
  brightness: 0.25
  contrast: 0.25
  content: 0.01
  side: 64
  aspect: 3.0

# Images that are foreign to the archive, such as logos among photographs. It needs no set-up.
off_topic:
  # With false, the scores only rank the images.
  drop: true
  threshold: 0.5

# The filter starts from prompts, and learns from curation/filter_labels.csv. With neither it is off.
filter:
  # Such as keep: [cheese on a board], and drop: [a product in packaging].
  keep: []
  drop: []
  require_labels: false
  # true if you picked the labelled images at random. Only then can their prevalence be estimated.
  random_labels: false
  # A few labels that contradict the rest decide only their own images. false is the paper's filter.
  robust: true
  threshold: 0.5
  c: [0.001, 0.01, 0.1, 1.0, 10.0]
  seed: 42

group:
  # verified also finds edited copies, and scenes. hash is the paper's rule.
  method: verified
  radius: 2

# The name rule. Your own merges, in curation/merges.csv, come before it.
canonicalize:
  # safe merges other spellings of one name, and what the catalog backs. all applies every proposal.
  accept: safe
  query_words: []
  stop_list: []
  equivalents: {}
  min_endings: 8
  # The columns of curation/catalog.csv.
  name_columns: [name, cheese]
  synonym_columns: [synonyms, alt_spellings]
  type_columns: [type, rind]

split:
  min_images: 10
  cap: null
  # A photograph under several classes: drop it until you say which is right, or keep it under each.
  conflicts: drop
  val: 0.15
  test: 0.15
  seed: 42

# This runs when probe.arms or train.arms has cleansed or random_removal.
cleanse:
  # The classifiers: probes on frozen encoders, and backbones that are fine-tuned as in train.
  probes: [embed, vit_small_patch14_dinov2.lvd142m]
  fine_tuned: []
  image_size: 168
  folds: 5
  # An image leaves if it fails the vote and has this much doubt. Given several, val chooses.
  thresholds: [0.0]
  votes: [all]
  least_doubts: [0.5]
  # Remove nothing if val shows that removing clearly hurts.
  may_keep_all: true
  floor: 3
  seed: 42

zero_shot:
  # The prompt for a cleaned name, such as "a photo of {name}, a type of cheese".
  domain_template: a photo of {name}

probe:
  # cleansed brings its control, random_removal, with it.
  arms: [raw, canonical, cleansed]
  # Frozen encoders beside embed's. Val decides how much each one counts.
  more_encoders: [vit_small_patch14_dinov2.lvd142m]
  c: [0.001, 0.01, 0.1, 1.0, 10.0]
  # Let val mix in a nearest class mean classifier. false is plain logistic regression.
  blend: true

# One model is fine-tuned for each arm, backbone and seed. Those three are always lists.
train:
  arms: [raw, canonical]
  # Names from timm (convnext_tiny.fb_in1k) or torchvision (torchvision.convnext_tiny).
  backbones: [resnet18.a1_in1k]
  seeds: [42]
  # Single cells of the arms balanced and capped: [{backbone: resnet18, arm: capped, seed: 42}].
  controls: []
  pretrained: true
  # null gives each backbone its own size.
  image_size: 96
  epochs: 5
  batch_size: 16
  batch_sizes: {}
  learning_rate: 0.001
  # Each layer learns at this share of the rate of the layer after it.
  layer_decay: 0.8
  # Start from a head that is fitted on the backbone's frozen features.
  fit_head_first: true
  # Keep the epoch that is best on val, and not the last.
  keep_best_epoch: true
  weight_decay: 0.05
  label_smoothing: 0.1
  min_crop_area: 0.6

audit:
  c: 0.1
  seed: 42

evaluate:
  # The model that summary.json, predict and export-model use: best_on_val, or the first one named.
  model: best_on_val
  # For the cross-validated accuracy. It scores one fold after another, until it has cv_images.
  folds: 5
  cv_images: 25000
  draws: 10000
  resamples: 5000
  seed: 42
