# `rennet upgrade` rewrites the stages that run src/stage.py, and keeps any that you add.
# data/code/NAME.txt is a digest of the code that a stage runs, so only a change to that reruns it.
vars:
  - rennet_pipeline: 2

stages:
  survey:
    desc: List the archive, which is a param and never a dep or an out, so DVC leaves it alone.
    cmd: python src/stage.py survey
    always_changed: true
    params: [archive, manifest.file, embed.pretrained, quality]
    outs: [data/listing.parquet, data/manifest_copy.parquet, data/version.txt, data/weights.txt,
      data/code]
    deps: [src/stage.py]

  decisions:
    desc: Put curation/ back after `dvc exp apply`, and list the encoders to run. Never freeze this stage.
    cmd: python src/stage.py decisions
    always_changed: true
    params: [cleanse.probes, probe.arms, probe.more_encoders, train.arms, train.backbones]
    outs: [data/decisions.txt, data/more_encoders.txt]
    deps: [src/stage.py]

  ingest:
    desc: Snapshot the original bytes into tar shards.
    cmd: python src/stage.py ingest
    params: [archive, ingest]
    outs: [data/raw/snapshot]
    deps: [data/listing.parquet, data/code/ingest.txt, src/stage.py]

  fingerprint:
    desc: Decode and hash each distinct file, and label it by its folder or its row.
    cmd: python src/stage.py fingerprint
    params: [fingerprint, manifest]
    outs: [data/files.parquet, data/other_columns.parquet, data/unmatched_rows.csv]
    deps: [data/raw/snapshot, data/manifest_copy.parquet, data/code/fingerprint.txt, src/stage.py]

  embed:
    desc: The encoder's features of each distinct image. It is CLIP by default.
    cmd: python src/stage.py embed
    params: [embed]
    outs: [data/features.parquet]
    deps: [data/raw/snapshot, data/files.parquet, data/weights.txt, data/code/embed.txt,
      src/stage.py]

  embed_more:
    desc: The same from the other encoders of the probe and of cleansing.
    cmd: python src/stage.py embed_more
    params: [cleanse.image_size]
    outs: [data/more_features.parquet]
    deps: [data/raw/snapshot, data/files.parquet, data/more_encoders.txt,
      data/code/embed_more.txt, src/stage.py]

  off_topic:
    desc: Score how foreign each image is to the archive.
    cmd: python src/stage.py off_topic
    params: [embed]
    outs: [data/off_topic.parquet]
    deps: [data/files.parquet, data/features.parquet, data/code/off_topic.txt, src/stage.py]

  filter:
    desc: Score each image, and keep the wanted ones.
    cmd: python src/stage.py filter
    params: [filter, off_topic, quality, embed]
    outs: [data/filtered.parquet, data/retention.csv, data/flagged.csv, data/to_label.csv]
    metrics:
      - metrics/filter.json: {cache: false}
    deps: [curation/filter_labels.csv, data/decisions.txt, data/raw/snapshot, data/files.parquet,
      data/features.parquet, data/off_topic.parquet, data/code/filter.txt, src/stage.py]

  group:
    desc: Join the copies of each photograph, and the frames of one scene.
    cmd: python src/stage.py group
    params: [group]
    outs: [data/groups.parquet, data/links.parquet]
    metrics:
      - metrics/group.json: {cache: false}
    deps: [curation/copies.csv, data/decisions.txt, data/raw/snapshot, data/files.parquet,
      data/features.parquet, data/code/group.txt, src/stage.py]

  canonicalize:
    desc: Map raw labels to canonical ones.
    cmd: python src/stage.py canonicalize
    params: [canonicalize, split.min_images]
    outs: [data/merge_map.csv]
    deps: [curation/merges.csv, curation/catalog.csv, data/decisions.txt, data/raw/snapshot,
      data/files.parquet, data/filtered.parquet, data/code/canonicalize.txt, src/stage.py]

  split:
    desc: Keep one image per group and label, and draw train, val and test.
    cmd: python src/stage.py split
    params: [split]
    outs: [data/ledger.parquet, data/arms/raw.parquet, data/arms/canonical.parquet,
      data/arms/balanced.parquet, data/arms/capped.parquet, data/arms/scrape.parquet]
    metrics:
      - metrics/split.json: {cache: false}
    deps: [curation/split.csv, curation/labels.csv, data/decisions.txt, data/files.parquet,
      data/filtered.parquet, data/groups.parquet, data/merge_map.csv, data/code/split.txt,
      src/stage.py]

  cleanse:
    desc: Mark the training images whose label is probably wrong, if an arm needs it.
    cmd: python src/stage.py cleanse
    params: [cleanse, embed, probe.arms, train.arms, train.backbones, train.epochs,
      train.batch_size, train.batch_sizes, train.learning_rate, train.weight_decay,
      train.label_smoothing, train.min_crop_area, train.image_size, train.pretrained,
      train.layer_decay, train.fit_head_first, train.keep_best_epoch]
    outs: [data/cleanse.parquet, data/val_doubts.parquet, data/look_alikes.parquet,
      data/arms/cleansed.parquet, data/arms/random_removal.parquet]
    metrics:
      - metrics/cleanse.json: {cache: false}
    deps: [data/raw/snapshot, data/features.parquet, data/more_features.parquet,
      data/ledger.parquet, data/links.parquet, data/arms/canonical.parquet, data/code/cleanse.txt, src/stage.py]

  zero_shot:
    desc: Classify by prompts, with no training.
    cmd: python src/stage.py zero_shot
    params: [zero_shot, embed]
    outs: [data/runs/zero_shot-single, data/runs/zero_shot-ensemble, data/runs/zero_shot-cleaned]
    deps: [data/arms/raw.parquet, data/features.parquet, data/merge_map.csv,
      data/code/zero_shot.txt, src/stage.py]

  probe:
    desc: Logistic regression on the frozen features.
    matrix:
      arm: ${probe.arms}
    cmd: python src/stage.py probe ${item.arm}
    params: [probe.c, probe.blend, probe.more_encoders, embed]
    outs:
      - data/runs/probe-${item.arm}
    deps:
      - data/arms/${item.arm}.parquet
      - data/features.parquet
      - data/more_features.parquet
      - data/code/probe.txt
      - src/stage.py

  train:
    desc: Fine-tune a backbone. An arm names its images by MD5, which fixes their bytes in the snapshot.
    matrix:
      backbone: ${train.backbones}
      arm: ${train.arms}
      seed: ${train.seeds}
    <<: &fine_tuning
      cmd: python src/stage.py train ${item.backbone} ${item.arm} ${item.seed}
      params: [train.epochs, train.batch_size, train.batch_sizes, train.learning_rate,
        train.weight_decay, train.label_smoothing, train.min_crop_area, train.image_size,
        train.pretrained, train.layer_decay, train.fit_head_first, train.keep_best_epoch]
      outs:
        - data/runs/${item.backbone}-${item.arm}-${item.seed}
      deps:
        - data/arms/${item.arm}.parquet
        - data/code/train.txt
        - src/stage.py

  control:
    foreach: ${train.controls}
    do:
      desc: Fine-tune one cell of a control arm, with the same recipe.
      <<: *fine_tuning

  baselines:
    desc: Train on the scrape at each step of its cleaning, and on the cleansed arm's control.
    cmd: python src/stage.py baselines
    params: [probe, train]
    outs: [data/baselines]
    deps: [data/features.parquet, data/more_features.parquet, data/arms, data/code/baselines.txt,
      src/stage.py]

  cross_validate:
    desc: Score the probe and its gains on folds of train and val. It never reads test.
    cmd: python src/stage.py cross_validate
    params: [evaluate, cleanse, probe, train.arms, train.backbones, train.seeds, train.controls,
      embed]
    outs: [data/cv_predictions.parquet]
    metrics:
      - metrics/cross_validation.json: {cache: false}
    deps: [data/features.parquet, data/more_features.parquet, data/ledger.parquet,
      data/groups.parquet, data/links.parquet, data/merge_map.csv, data/arms, data/runs,
      data/baselines, metrics/cleanse.json, data/code/cross_validate.txt, src/stage.py]

  mistakes:
    desc: Say where the cross-validated probe fails, and whether more images would help.
    cmd: python src/stage.py mistakes
    params: [evaluate.seed, evaluate.folds, evaluate.cv_images, probe.arms, probe.more_encoders]
    outs: [data/mistake_tables]
    metrics:
      - metrics/mistakes.json: {cache: false}
    deps: [data/cv_predictions.parquet, data/features.parquet, data/more_features.parquet,
      data/ledger.parquet, data/groups.parquet, data/links.parquet, data/arms/canonical.parquet,
      data/code/mistakes.txt, src/stage.py]

  audit:
    desc: Search the split for leaks, list label conflicts, and measure what a random split would claim.
    cmd: python src/stage.py audit
    params: [audit, group.radius, split.val, split.test]
    outs: [data/examples.png, data/audit_tables]
    metrics:
      - metrics/audit.json: {cache: false}
    deps: [data/raw/snapshot, data/files.parquet, data/features.parquet, data/filtered.parquet,
      data/merge_map.csv, data/ledger.parquet, data/look_alikes.parquet, data/code/audit.txt,
      src/stage.py]

  evaluate:
    desc: Score every cell in every label space.
    cmd: python src/stage.py evaluate
    params: [evaluate, cleanse, probe.arms, probe.more_encoders, train.arms, train.backbones,
      train.seeds, train.controls]
    outs: [data/decomposition.json, data/result_tables, data/test_predictions.parquet]
    metrics:
      - metrics/evaluation.json: {cache: false}
    deps: [data/arms, data/runs, data/baselines, data/merge_map.csv, data/ledger.parquet,
      data/cleanse.parquet, data/features.parquet, data/code/evaluate.txt, src/stage.py]

  truth:
    desc: Ask for the true labels of some test images, and correct the accuracies by the answers.
    cmd: python src/stage.py truth
    params: [evaluate, cleanse, probe.arms, train.arms, train.backbones, embed]
    outs: [data/truth_queue.csv]
    metrics:
      - metrics/truth.json: {cache: false}
    deps: [curation/truth.csv, data/decisions.txt, data/features.parquet,
      data/more_features.parquet, data/ledger.parquet, data/merge_map.csv,
      data/test_predictions.parquet, data/decomposition.json, data/code/truth.txt, src/stage.py]

  report:
    desc: One HTML file that shows the run with its pictures, and the data of `dvc plots`.
    cmd: python src/stage.py report
    params: [archive, manifest, ingest, fingerprint, embed, quality, off_topic, filter, group,
      canonicalize, split, cleanse, zero_shot, probe, train, audit, evaluate]
    outs: [data/report.html, data/plots]
    deps: [data/raw/snapshot, data/files.parquet, data/filtered.parquet, data/merge_map.csv,
      data/ledger.parquet, data/cleanse.parquet, data/look_alikes.parquet, data/audit_tables,
      data/result_tables, data/decomposition.json, metrics/filter.json, metrics/group.json,
      metrics/split.json, metrics/cleanse.json, metrics/audit.json, metrics/evaluation.json,
      metrics/cross_validation.json, metrics/truth.json, metrics/mistakes.json,
      data/cv_predictions.parquet, data/mistake_tables, data/code/report.txt, src/stage.py]

  headline:
    desc: Report one label space, and close the run with a table.
    cmd: python src/stage.py headline
    params: [label_space, evaluate.model, probe.arms]
    outs: [data/summary.txt, data/departed.csv]
    metrics:
      - metrics/summary.json: {cache: false}
    deps: [data/raw/snapshot, data/ledger.parquet, data/merge_map.csv, metrics/filter.json,
      metrics/split.json, metrics/audit.json, metrics/evaluation.json, data/decomposition.json,
      metrics/cleanse.json, metrics/cross_validation.json, metrics/truth.json,
      metrics/mistakes.json, data/files.parquet, data/unmatched_rows.csv, data/report.html,
      data/cleanse.parquet, data/code/headline.txt, src/stage.py]

plots:
  - data/plots/accuracy.csv:
      {title: 'Test top-1, %, with 95% intervals', x: value, y: name, template: plots/intervals.json}
  - data/plots/classes.csv:
      {title: Results by class, x: value, y: name, template: plots/intervals.json}
  - data/plots/gains.csv:
      {title: 'Gains in points, with 95% intervals', x: value, y: name, template: plots/intervals.json}
  - data/plots/curves.csv:
      {title: Learning curves, x: x, y: value, template: plots/lines.json}
  - data/plots/scores.csv:
      {title: Scores, x: x, y: value, template: plots/lines.json}
  - data/audit_tables/radius.csv:
      {title: Largest group by hash radius, x: radius, y: largest_group, template: linear}
