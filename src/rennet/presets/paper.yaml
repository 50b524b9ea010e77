# The protocol of "Scoring, Not Learning". It needs filter labels, and in practice a GPU.
extends: cheese
fingerprint: {decode: full}
embed: {model: ViT-L-14-quickgelu}
off_topic: {drop: false}
filter: {require_labels: true, random_labels: true, robust: false}
group: {method: hash}
split: {min_images: 20, cap: 80, conflicts: keep}
zero_shot: {domain_template: "a photo of {name}, a type of cheese"}
probe: {arms: [raw, canonical], more_encoders: [], blend: false}
evaluate: {model: first}
train:
  arms: [raw, canonical]
  # The paper's reference model comes first, since `headline` reports the first.
  backbones: [torchvision.convnext_small, torchvision.convnext_tiny, torchvision.convnext_base]
  seeds: [42, 1, 2, 3, 4, 5]
  # The paper's recipe: a random head, one rate for all layers, and the last epoch's model.
  layer_decay: 1.0
  fit_head_first: false
  keep_best_epoch: false
  batch_size: 64
  batch_sizes: {torchvision.convnext_small: 48, torchvision.convnext_base: 32}
  controls:
    - {backbone: torchvision.convnext_small, arm: balanced, seed: 42}
    - {backbone: torchvision.convnext_small, arm: capped, seed: 42}
    - {backbone: torchvision.convnext_small, arm: capped, seed: 1}
    - {backbone: torchvision.convnext_small, arm: capped, seed: 2}
