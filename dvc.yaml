# Each stage's deps are its inputs, then the code that it runs.
stages:
  survey:
    desc: List the archive, which is a param and never a dep or an out, so DVC leaves it alone.
    cmd: python src/stage.py survey
    always_changed: true
    params: [archive, embed.pretrained]
    outs: [data/listing.parquet, data/version.txt, data/weights.txt]
    deps:
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/corrections.py
      - src/rennet/core/draw.py
      - src/rennet/core/fates.py
      - src/rennet/core/filter_labels.py
      - src/rennet/core/labels.py
      - src/rennet/core/merges.py
      - src/rennet/core/name_words.py
      - src/rennet/core/named_files.py
      - src/rennet/core/names.py
      - src/rennet/core/pins.py
      - src/rennet/sample/bundle.py
      - src/rennet/sample/cheeses.py
      - src/rennet/sample/generate.py
      - src/rennet/sample/paint.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/survey.py
      - src/rennet/store/applies.py
      - src/rennet/store/archive.py
      - src/rennet/store/cache.py
      - src/rennet/store/curation.py
      - src/rennet/store/decisions.py
      - src/rennet/store/drafts.py
      - src/rennet/store/editing.py
      - src/rennet/store/encoder_weights.py
      - src/rennet/store/entries.py
      - src/rennet/store/formats.py
      - src/rennet/store/images.py
      - src/rennet/store/listing.py
      - src/rennet/store/pillow.py
      - src/rennet/store/progressive.py
      - src/rennet/store/project.py
      - src/rennet/store/safety.py
      - src/rennet/store/shapes.py
      - src/rennet/store/snapshot.py
      - src/rennet/store/tables.py
      - src/rennet/store/unzipping.py
      - src/rennet/store/version.py
      - src/rennet/store/writing.py
      - src/rennet/store/zips.py

  decisions:
    desc: Put your own curation/ back after `dvc exp apply`. Never freeze this stage.
    cmd: python src/stage.py decisions
    always_changed: true
    outs: [data/decisions.txt]
    deps:
      - src/stage.py
      - src/rennet/base/errors.py
      - src/rennet/base/limits.py
      - src/rennet/base/progress.py
      - src/rennet/base/startup.py
      - src/rennet/config.py
      - src/rennet/core/corrections.py
      - src/rennet/core/draw.py
      - src/rennet/core/fates.py
      - src/rennet/core/filter_labels.py
      - src/rennet/core/labels.py
      - src/rennet/core/merges.py
      - src/rennet/core/name_words.py
      - src/rennet/core/named_files.py
      - src/rennet/core/names.py
      - src/rennet/core/pins.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/decisions.py
      - src/rennet/store/applies.py
      - src/rennet/store/curation.py
      - src/rennet/store/decisions.py
      - src/rennet/store/editing.py
      - src/rennet/store/formats.py
      - src/rennet/store/project.py
      - src/rennet/store/safety.py
      - src/rennet/store/shapes.py
      - src/rennet/store/tables.py
      - src/rennet/store/writing.py

  ingest:
    desc: Snapshot the original bytes into tar shards.
    cmd: python src/stage.py ingest
    params: [archive, ingest]
    outs: [data/raw/snapshot]
    deps:
      - data/listing.parquet
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/shards.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/ingest.py
      - src/rennet/store/archive.py
      - src/rennet/store/cache.py
      - src/rennet/store/drafts.py
      - src/rennet/store/entries.py
      - src/rennet/store/formats.py
      - src/rennet/store/listing.py
      - src/rennet/store/loose.py
      - src/rennet/store/packing.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/snapshot.py
      - src/rennet/store/unzipping.py
      - src/rennet/store/writing.py
      - src/rennet/store/zips.py

  fingerprint:
    desc: Decode and hash each distinct file, and label it by its folder.
    cmd: python src/stage.py fingerprint
    params: [fingerprint]
    outs: [data/files.parquet]
    deps:
      - data/raw/snapshot
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/fates.py
      - src/rennet/core/hashes.py
      - src/rennet/core/inventory.py
      - src/rennet/core/labels.py
      - src/rennet/core/layout.py
      - src/rennet/core/quality.py
      - src/rennet/core/split_words.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/fingerprint.py
      - src/rennet/store/cache.py
      - src/rennet/store/cluster.py
      - src/rennet/store/decoding.py
      - src/rennet/store/fingerprints.py
      - src/rennet/store/formats.py
      - src/rennet/store/images.py
      - src/rennet/store/pillow.py
      - src/rennet/store/progressive.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/snapshot.py
      - src/rennet/store/version.py
      - src/rennet/store/writing.py

  embed:
    desc: CLIP features of each distinct image.
    cmd: python src/stage.py embed
    params: [embed]
    outs: [data/features.parquet]
    deps:
      - data/raw/snapshot
      - data/files.parquet
      - data/weights.txt
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/fates.py
      - src/rennet/core/hashes.py
      - src/rennet/core/inventory.py
      - src/rennet/core/labels.py
      - src/rennet/core/layout.py
      - src/rennet/core/quality.py
      - src/rennet/core/split_words.py
      - src/rennet/models/__init__.py
      - src/rennet/models/clip.py
      - src/rennet/models/device.py
      - src/rennet/models/encoder.py
      - src/rennet/models/features.py
      - src/rennet/models/fused.py
      - src/rennet/models/layers.py
      - src/rennet/models/preparation.py
      - src/rennet/models/towers.py
      - src/rennet/models/weights.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/embed.py
      - src/rennet/store/cache.py
      - src/rennet/store/cluster.py
      - src/rennet/store/decoding.py
      - src/rennet/store/encoder_weights.py
      - src/rennet/store/features.py
      - src/rennet/store/formats.py
      - src/rennet/store/images.py
      - src/rennet/store/pillow.py
      - src/rennet/store/progressive.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/snapshot.py
      - src/rennet/store/version.py
      - src/rennet/store/writing.py

  filter:
    desc: Score each image, and keep the wanted ones.
    cmd: python src/stage.py filter
    params: [filter, quality, embed]
    outs: [data/filtered.parquet, data/retention.csv, data/flagged.csv, data/to_label.csv]
    metrics:
      - metrics/filter.json: {cache: false}
    deps:
      - curation/filter_labels.csv
      - data/decisions.txt
      - data/raw/snapshot
      - data/files.parquet
      - data/features.parquet
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/corrections.py
      - src/rennet/core/descent.py
      - src/rennet/core/draw.py
      - src/rennet/core/fates.py
      - src/rennet/core/filter_estimate.py
      - src/rennet/core/filter_labels.py
      - src/rennet/core/filtering.py
      - src/rennet/core/flags.py
      - src/rennet/core/hashes.py
      - src/rennet/core/inventory.py
      - src/rennet/core/labels.py
      - src/rennet/core/layout.py
      - src/rennet/core/logistic.py
      - src/rennet/core/merges.py
      - src/rennet/core/name_words.py
      - src/rennet/core/named_files.py
      - src/rennet/core/names.py
      - src/rennet/core/odd_labels.py
      - src/rennet/core/pins.py
      - src/rennet/core/prompts.py
      - src/rennet/core/quality.py
      - src/rennet/core/rows.py
      - src/rennet/core/split_words.py
      - src/rennet/core/statistics.py
      - src/rennet/core/subset.py
      - src/rennet/core/teaching.py
      - src/rennet/models/__init__.py
      - src/rennet/models/clip.py
      - src/rennet/models/device.py
      - src/rennet/models/encoder.py
      - src/rennet/models/features.py
      - src/rennet/models/fused.py
      - src/rennet/models/layers.py
      - src/rennet/models/preparation.py
      - src/rennet/models/towers.py
      - src/rennet/models/weights.py
      - src/rennet/models/zero_shot.py
      - src/rennet/sample/bundle.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/filter.py
      - src/rennet/store/cache.py
      - src/rennet/store/curation.py
      - src/rennet/store/decoding.py
      - src/rennet/store/encoder_weights.py
      - src/rennet/store/features.py
      - src/rennet/store/formats.py
      - src/rennet/store/images.py
      - src/rennet/store/pillow.py
      - src/rennet/store/progressive.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/snapshot.py
      - src/rennet/store/tables.py
      - src/rennet/store/writing.py

  group:
    desc: Join the copies of each photograph, and the frames of one scene.
    cmd: python src/stage.py group
    params: [group]
    outs: [data/groups.parquet, data/links.parquet]
    metrics:
      - metrics/group.json: {cache: false}
    deps:
      - curation/copies.csv
      - data/decisions.txt
      - data/raw/snapshot
      - data/files.parquet
      - data/features.parquet
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/agreement.py
      - src/rennet/core/alignment.py
      - src/rennet/core/bits.py
      - src/rennet/core/chains.py
      - src/rennet/core/compare.py
      - src/rennet/core/corrections.py
      - src/rennet/core/draw.py
      - src/rennet/core/duplicates.py
      - src/rennet/core/fates.py
      - src/rennet/core/filter_labels.py
      - src/rennet/core/gallery.py
      - src/rennet/core/groups.py
      - src/rennet/core/inventory.py
      - src/rennet/core/labels.py
      - src/rennet/core/layout.py
      - src/rennet/core/linking.py
      - src/rennet/core/links.py
      - src/rennet/core/merges.py
      - src/rennet/core/name_words.py
      - src/rennet/core/named_files.py
      - src/rennet/core/names.py
      - src/rennet/core/neighbours.py
      - src/rennet/core/pins.py
      - src/rennet/core/rows.py
      - src/rennet/core/sketch.py
      - src/rennet/core/split_words.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/group.py
      - src/rennet/store/cache.py
      - src/rennet/store/cluster.py
      - src/rennet/store/comparisons.py
      - src/rennet/store/copies.py
      - src/rennet/store/curation.py
      - src/rennet/store/encoder_weights.py
      - src/rennet/store/features.py
      - src/rennet/store/formats.py
      - src/rennet/store/images.py
      - src/rennet/store/pillow.py
      - src/rennet/store/progressive.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/sketches.py
      - src/rennet/store/snapshot.py
      - src/rennet/store/tables.py
      - src/rennet/store/version.py
      - src/rennet/store/writing.py

  canonicalize:
    desc: Map raw labels to canonical ones.
    cmd: python src/stage.py canonicalize
    params: [canonicalize, split.min_images]
    outs: [data/merge_map.csv]
    deps:
      - curation/merges.csv
      - curation/catalog.csv
      - data/decisions.txt
      - data/raw/snapshot
      - data/files.parquet
      - data/filtered.parquet
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/corrections.py
      - src/rennet/core/draw.py
      - src/rennet/core/fates.py
      - src/rennet/core/filter_labels.py
      - src/rennet/core/flags.py
      - src/rennet/core/labels.py
      - src/rennet/core/merges.py
      - src/rennet/core/name_words.py
      - src/rennet/core/named_files.py
      - src/rennet/core/names.py
      - src/rennet/core/pins.py
      - src/rennet/core/quality.py
      - src/rennet/core/subset.py
      - src/rennet/sample/bundle.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/canonicalize.py
      - src/rennet/store/curation.py
      - src/rennet/store/formats.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/snapshot.py
      - src/rennet/store/tables.py
      - src/rennet/store/writing.py

  split:
    desc: Keep one image per group and label, and draw train, val and test.
    cmd: python src/stage.py split
    params: [split]
    outs:
      - data/ledger.parquet
      - data/arms/raw.parquet
      - data/arms/canonical.parquet
      - data/arms/balanced.parquet
      - data/arms/capped.parquet
    metrics:
      - metrics/split.json: {cache: false}
    deps:
      - curation/split.csv
      - curation/labels.csv
      - data/decisions.txt
      - data/files.parquet
      - data/filtered.parquet
      - data/groups.parquet
      - data/merge_map.csv
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/arms.py
      - src/rennet/core/census.py
      - src/rennet/core/corrections.py
      - src/rennet/core/draw.py
      - src/rennet/core/fates.py
      - src/rennet/core/filter_labels.py
      - src/rennet/core/influence.py
      - src/rennet/core/inventory.py
      - src/rennet/core/labels.py
      - src/rennet/core/layout.py
      - src/rennet/core/ledger.py
      - src/rennet/core/merges.py
      - src/rennet/core/name_words.py
      - src/rennet/core/named_files.py
      - src/rennet/core/names.py
      - src/rennet/core/pins.py
      - src/rennet/core/split_words.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/split.py
      - src/rennet/store/curation.py
      - src/rennet/store/formats.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/tables.py
      - src/rennet/store/writing.py

  cleanse:
    desc: Mark the training images whose label is doubtful, if an arm needs it.
    cmd: python src/stage.py cleanse
    params:
      - cleanse
      - embed
      - probe.arms
      - train.arms
      - train.epochs
      - train.batch_size
      - train.batch_sizes
      - train.learning_rate
      - train.weight_decay
      - train.label_smoothing
      - train.min_crop_area
      - train.image_size
      - train.pretrained
    outs:
      - data/cleanse.parquet
      - data/look_alikes.parquet
      - data/arms/cleansed.parquet
      - data/arms/random_removal.parquet
    metrics:
      - metrics/cleanse.json: {cache: false}
    deps:
      - data/raw/snapshot
      - data/features.parquet
      - data/ledger.parquet
      - data/links.parquet
      - data/arms/canonical.parquet
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/arms.py
      - src/rennet/core/bits.py
      - src/rennet/core/cleansing.py
      - src/rennet/core/corrections.py
      - src/rennet/core/criteria.py
      - src/rennet/core/doubt.py
      - src/rennet/core/draw.py
      - src/rennet/core/fates.py
      - src/rennet/core/groups.py
      - src/rennet/core/hashes.py
      - src/rennet/core/inventory.py
      - src/rennet/core/judges.py
      - src/rennet/core/label_noise.py
      - src/rennet/core/labels.py
      - src/rennet/core/layout.py
      - src/rennet/core/least_squares.py
      - src/rennet/core/links.py
      - src/rennet/core/look_alikes.py
      - src/rennet/core/named_files.py
      - src/rennet/core/neighbours.py
      - src/rennet/core/outputs.py
      - src/rennet/core/prompts.py
      - src/rennet/core/quality.py
      - src/rennet/core/rescoring.py
      - src/rennet/core/rows.py
      - src/rennet/core/split_words.py
      - src/rennet/models/__init__.py
      - src/rennet/models/backbones.py
      - src/rennet/models/batches.py
      - src/rennet/models/checkpoints.py
      - src/rennet/models/cleanser.py
      - src/rennet/models/clip.py
      - src/rennet/models/depthwise.py
      - src/rennet/models/device.py
      - src/rennet/models/encoder.py
      - src/rennet/models/features.py
      - src/rennet/models/finetune.py
      - src/rennet/models/frozen.py
      - src/rennet/models/fused.py
      - src/rennet/models/held_out.py
      - src/rennet/models/layers.py
      - src/rennet/models/preparation.py
      - src/rennet/models/towers.py
      - src/rennet/models/trainer.py
      - src/rennet/models/views.py
      - src/rennet/models/weights.py
      - src/rennet/models/zero_shot.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/cleanse.py
      - src/rennet/store/cache.py
      - src/rennet/store/decoding.py
      - src/rennet/store/encoder_weights.py
      - src/rennet/store/features.py
      - src/rennet/store/fingerprints.py
      - src/rennet/store/formats.py
      - src/rennet/store/images.py
      - src/rennet/store/pillow.py
      - src/rennet/store/progressive.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/snapshot.py
      - src/rennet/store/version.py
      - src/rennet/store/writing.py

  zero_shot:
    desc: Classify by prompts, with no training.
    cmd: python src/stage.py zero_shot
    params: [zero_shot, embed]
    outs: [data/runs/zero_shot-single, data/runs/zero_shot-ensemble, data/runs/zero_shot-cleaned]
    deps:
      - data/arms/raw.parquet
      - data/features.parquet
      - data/merge_map.csv
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/arms.py
      - src/rennet/core/corrections.py
      - src/rennet/core/draw.py
      - src/rennet/core/fates.py
      - src/rennet/core/filter_labels.py
      - src/rennet/core/hashes.py
      - src/rennet/core/labels.py
      - src/rennet/core/merges.py
      - src/rennet/core/name_words.py
      - src/rennet/core/named_files.py
      - src/rennet/core/names.py
      - src/rennet/core/pins.py
      - src/rennet/core/prompts.py
      - src/rennet/core/quality.py
      - src/rennet/core/rows.py
      - src/rennet/models/__init__.py
      - src/rennet/models/clip.py
      - src/rennet/models/device.py
      - src/rennet/models/encoder.py
      - src/rennet/models/features.py
      - src/rennet/models/fused.py
      - src/rennet/models/layers.py
      - src/rennet/models/preparation.py
      - src/rennet/models/towers.py
      - src/rennet/models/weights.py
      - src/rennet/models/zero_shot.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/zero_shot.py
      - src/rennet/store/cache.py
      - src/rennet/store/cells.py
      - src/rennet/store/curation.py
      - src/rennet/store/decoding.py
      - src/rennet/store/encoder_weights.py
      - src/rennet/store/features.py
      - src/rennet/store/formats.py
      - src/rennet/store/images.py
      - src/rennet/store/pillow.py
      - src/rennet/store/progressive.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/tables.py
      - src/rennet/store/writing.py

  probe:
    desc: Logistic regression on the frozen features.
    matrix:
      arm: ${probe.arms}
    cmd: python src/stage.py probe ${item.arm}
    params: [probe.c, embed]
    outs:
      - data/runs/probe-${item.arm}
    deps:
      - data/arms/${item.arm}.parquet
      - data/features.parquet
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/arms.py
      - src/rennet/core/descent.py
      - src/rennet/core/draw.py
      - src/rennet/core/fates.py
      - src/rennet/core/logistic.py
      - src/rennet/core/rows.py
      - src/rennet/models/__init__.py
      - src/rennet/models/probe.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/probe.py
      - src/rennet/store/cells.py
      - src/rennet/store/encoder_weights.py
      - src/rennet/store/features.py
      - src/rennet/store/formats.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/writing.py

  train:
    desc: Fine-tune a backbone. An arm names its images by MD5, which fixes their bytes in the snapshot.
    matrix:
      backbone: ${train.backbones}
      arm: ${train.arms}
      seed: ${train.seeds}
    <<: &fine_tuning
      cmd: python src/stage.py train ${item.backbone} ${item.arm} ${item.seed}
      params:
        - train.epochs
        - train.batch_size
        - train.batch_sizes
        - train.learning_rate
        - train.weight_decay
        - train.label_smoothing
        - train.min_crop_area
        - train.image_size
        - train.pretrained
      outs:
        - data/runs/${item.backbone}-${item.arm}-${item.seed}
      deps:
        - data/arms/${item.arm}.parquet
        - src/stage.py
        - src/rennet/base
        - src/rennet/config.py
        - src/rennet/core/arms.py
        - src/rennet/core/draw.py
        - src/rennet/core/fates.py
        - src/rennet/core/hashes.py
        - src/rennet/core/quality.py
        - src/rennet/models/__init__.py
        - src/rennet/models/backbones.py
        - src/rennet/models/batches.py
        - src/rennet/models/checkpoints.py
        - src/rennet/models/depthwise.py
        - src/rennet/models/device.py
        - src/rennet/models/features.py
        - src/rennet/models/finetune.py
        - src/rennet/models/trainer.py
        - src/rennet/models/views.py
        - src/rennet/models/weights.py
        - src/rennet/stages/__init__.py
        - src/rennet/stages/train.py
        - src/rennet/store/cache.py
        - src/rennet/store/cells.py
        - src/rennet/store/decoding.py
        - src/rennet/store/fingerprints.py
        - src/rennet/store/formats.py
        - src/rennet/store/images.py
        - src/rennet/store/pillow.py
        - src/rennet/store/progressive.py
        - src/rennet/store/project.py
        - src/rennet/store/shapes.py
        - src/rennet/store/snapshot.py
        - src/rennet/store/version.py
        - src/rennet/store/writing.py

  control:
    foreach: ${train.controls}
    do:
      desc: Fine-tune one cell of a control arm, with the same recipe.
      <<: *fine_tuning

  audit:
    desc: Search the split for leaks, list label conflicts, and price a split by filename.
    cmd: python src/stage.py audit
    params: [audit, group.radius, split.val, split.test]
    outs: [data/examples.png, data/audit_tables]
    metrics:
      - metrics/audit.json: {cache: false}
    deps:
      - data/raw/snapshot
      - data/files.parquet
      - data/features.parquet
      - data/filtered.parquet
      - data/merge_map.csv
      - data/ledger.parquet
      - data/look_alikes.parquet
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/agreement.py
      - src/rennet/core/alignment.py
      - src/rennet/core/archive_statistics.py
      - src/rennet/core/arms.py
      - src/rennet/core/bits.py
      - src/rennet/core/chains.py
      - src/rennet/core/compare.py
      - src/rennet/core/conflicts.py
      - src/rennet/core/copy_audit.py
      - src/rennet/core/corrections.py
      - src/rennet/core/descent.py
      - src/rennet/core/draw.py
      - src/rennet/core/duplicates.py
      - src/rennet/core/fates.py
      - src/rennet/core/filename_split.py
      - src/rennet/core/filter_labels.py
      - src/rennet/core/gallery.py
      - src/rennet/core/groups.py
      - src/rennet/core/inventory.py
      - src/rennet/core/labels.py
      - src/rennet/core/layout.py
      - src/rennet/core/linking.py
      - src/rennet/core/links.py
      - src/rennet/core/logistic.py
      - src/rennet/core/look_alikes.py
      - src/rennet/core/merges.py
      - src/rennet/core/name_words.py
      - src/rennet/core/named_files.py
      - src/rennet/core/names.py
      - src/rennet/core/neighbours.py
      - src/rennet/core/pins.py
      - src/rennet/core/rows.py
      - src/rennet/core/sketch.py
      - src/rennet/core/split_words.py
      - src/rennet/report/examples.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/audit.py
      - src/rennet/store/cache.py
      - src/rennet/store/cluster.py
      - src/rennet/store/comparisons.py
      - src/rennet/store/copies.py
      - src/rennet/store/curation.py
      - src/rennet/store/encoder_weights.py
      - src/rennet/store/features.py
      - src/rennet/store/formats.py
      - src/rennet/store/images.py
      - src/rennet/store/pillow.py
      - src/rennet/store/progressive.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/sketches.py
      - src/rennet/store/snapshot.py
      - src/rennet/store/tables.py
      - src/rennet/store/version.py
      - src/rennet/store/writing.py

  evaluate:
    desc: Score every cell in every label space.
    cmd: python src/stage.py evaluate
    params: [evaluate, cleanse, probe.arms, train.arms, train.backbones, train.seeds, train.controls]
    outs: [data/decomposition.json, data/result_tables]
    metrics:
      - metrics/evaluation.json: {cache: false}
    deps:
      - data/arms
      - data/runs
      - data/merge_map.csv
      - data/ledger.parquet
      - data/cleanse.parquet
      - data/features.parquet
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/ablation.py
      - src/rennet/core/arms.py
      - src/rennet/core/breakdown.py
      - src/rennet/core/corrections.py
      - src/rennet/core/criteria.py
      - src/rennet/core/decomposition.py
      - src/rennet/core/draw.py
      - src/rennet/core/evaluation.py
      - src/rennet/core/fates.py
      - src/rennet/core/filter_labels.py
      - src/rennet/core/grouping.py
      - src/rennet/core/judges.py
      - src/rennet/core/labels.py
      - src/rennet/core/least_squares.py
      - src/rennet/core/merges.py
      - src/rennet/core/name_words.py
      - src/rennet/core/named_files.py
      - src/rennet/core/names.py
      - src/rennet/core/neighbours.py
      - src/rennet/core/nulls.py
      - src/rennet/core/outputs.py
      - src/rennet/core/pins.py
      - src/rennet/core/prompts.py
      - src/rennet/core/regroup.py
      - src/rennet/core/rescoring.py
      - src/rennet/core/results.py
      - src/rennet/core/rows.py
      - src/rennet/core/statistics.py
      - src/rennet/core/verdict.py
      - src/rennet/core/wording.py
      - src/rennet/report/paper_tables.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/evaluate.py
      - src/rennet/store/cells.py
      - src/rennet/store/curation.py
      - src/rennet/store/encoder_weights.py
      - src/rennet/store/features.py
      - src/rennet/store/formats.py
      - src/rennet/store/project.py
      - src/rennet/store/runs.py
      - src/rennet/store/shapes.py
      - src/rennet/store/tables.py
      - src/rennet/store/writing.py

  report:
    desc: One HTML file that shows the run, with its pictures.
    cmd: python src/stage.py report
    params: [archive, ingest, fingerprint, embed, quality, filter, group, canonicalize, split,
      cleanse, zero_shot, probe, train, audit, evaluate]
    outs: [data/report.html]
    deps:
      - data/raw/snapshot
      - data/files.parquet
      - data/filtered.parquet
      - data/merge_map.csv
      - data/ledger.parquet
      - data/cleanse.parquet
      - data/look_alikes.parquet
      - data/audit_tables
      - data/result_tables
      - data/decomposition.json
      - metrics/filter.json
      - metrics/group.json
      - metrics/split.json
      - metrics/cleanse.json
      - metrics/audit.json
      - metrics/evaluation.json
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/corrections.py
      - src/rennet/core/draw.py
      - src/rennet/core/fates.py
      - src/rennet/core/filter_labels.py
      - src/rennet/core/labels.py
      - src/rennet/core/merges.py
      - src/rennet/core/name_words.py
      - src/rennet/core/named_files.py
      - src/rennet/core/names.py
      - src/rennet/core/pins.py
      - src/rennet/core/wording.py
      - src/rennet/report/about_files.py
      - src/rennet/report/about_labels.py
      - src/rennet/report/about_results.py
      - src/rennet/report/blocks.py
      - src/rennet/report/charts.py
      - src/rennet/report/page.html
      - src/rennet/report/page.py
      - src/rennet/report/reasons.py
      - src/rennet/report/run.py
      - src/rennet/report/thumbnails.py
      - src/rennet/sample/bundle.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/report.py
      - src/rennet/store/curation.py
      - src/rennet/store/formats.py
      - src/rennet/store/images.py
      - src/rennet/store/pillow.py
      - src/rennet/store/progressive.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/snapshot.py
      - src/rennet/store/tables.py
      - src/rennet/store/version.py
      - src/rennet/store/writing.py

  headline:
    desc: Report one label space, and close the run with a table.
    cmd: python src/stage.py headline
    params: [label_space]
    outs: [data/summary.txt, data/departed.csv]
    metrics:
      - metrics/summary.json: {cache: false}
    deps:
      - data/raw/snapshot
      - data/ledger.parquet
      - data/merge_map.csv
      - metrics/filter.json
      - metrics/split.json
      - metrics/audit.json
      - metrics/evaluation.json
      - data/decomposition.json
      - data/report.html
      - src/stage.py
      - src/rennet/base
      - src/rennet/config.py
      - src/rennet/core/corrections.py
      - src/rennet/core/draw.py
      - src/rennet/core/fates.py
      - src/rennet/core/filter_labels.py
      - src/rennet/core/inventory.py
      - src/rennet/core/labels.py
      - src/rennet/core/layout.py
      - src/rennet/core/losses.py
      - src/rennet/core/merges.py
      - src/rennet/core/name_words.py
      - src/rennet/core/named_files.py
      - src/rennet/core/names.py
      - src/rennet/core/pins.py
      - src/rennet/core/split_words.py
      - src/rennet/core/wording.py
      - src/rennet/report/closing.py
      - src/rennet/report/reasons.py
      - src/rennet/report/remarks.py
      - src/rennet/report/text.py
      - src/rennet/sample/bundle.py
      - src/rennet/stages/__init__.py
      - src/rennet/stages/headline.py
      - src/rennet/store/curation.py
      - src/rennet/store/formats.py
      - src/rennet/store/last_run.py
      - src/rennet/store/loose.py
      - src/rennet/store/project.py
      - src/rennet/store/shapes.py
      - src/rennet/store/snapshot.py
      - src/rennet/store/tables.py
      - src/rennet/store/writing.py

plots:
  - data/audit_tables/filter_scores.csv:
      {title: Filter scores, x: score, y: images, template: linear}
  - data/audit_tables/radius.csv:
      {title: Largest group by hash radius, x: radius, y: largest_group, template: linear}
  - data/result_tables/figure3a.csv:
      {title: Test top-1 in each label space, x: top1, y: model, template: plots/label_spaces.json}
  - data/result_tables/figure3b.csv:
      {title: Gain lost by leaving a class unmerged, x: gain, y: canonical, template: plots/left_out.json}
  - data/result_tables/nulls.csv:
      {title: The real map against random merges, x: gain, y: share_of_draws, template: plots/nulls.json}
  - data/result_tables/figure4.csv:
      {title: Validation top-1 by epoch, x: epoch, y: val_top1, template: plots/curves.json}
