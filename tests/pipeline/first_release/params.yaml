# docs/params.md in Rennet's repository describes every key.

# A folder or a zip with one subfolder per label. It is only ever read.
archive: images

# What metrics/summary.json reports: raw, rescored or retrained. Changing it trains nothing.
label_space: raw

ingest:
  shard_mb: 256

fingerprint:
  # reduced is faster. full gives imagehash's hashes, bit for bit.
  decode: reduced

embed:
  model: ViT-B-32-quickgelu
  pretrained: openai

# The filter learns from curation/filter_labels.csv. With no labels it keeps every image.
filter:
  require_labels: false
  threshold: 0.5
  c: [0.001, 0.01, 0.1, 1.0, 10.0]
  seed: 42

group:
  method: hash
  radius: 2

# The name rule. Your own merges, in curation/merges.csv, come before it.
canonicalize:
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
  val: 0.15
  test: 0.15
  seed: 42

zero_shot:
  # The prompt for a cleaned name, such as "a photo of {name}, a type of cheese".
  domain_template: a photo of {name}

probe:
  arms: [raw, canonical]
  c: [0.001, 0.01, 0.1, 1.0, 10.0]

# One model is fine-tuned for each arm, backbone and seed. Those three are always lists.
train:
  arms: [raw, canonical]
  # Names from timm (convnext_tiny.fb_in1k) or torchvision (torchvision.convnext_tiny).
  backbones: []
  seeds: [42]
  # Single cells of the arms balanced and capped: [{backbone: resnet18, arm: capped, seed: 42}].
  controls: []
  pretrained: true
  # null gives each backbone its own size.
  image_size: null
  epochs: 25
  batch_size: 64
  batch_sizes: {}
  learning_rate: 0.0003
  weight_decay: 0.05
  label_smoothing: 0.1
  min_crop_area: 0.25

audit:
  c: 0.1
  seed: 42

evaluate:
  draws: 10000
  resamples: 5000
  seed: 42
