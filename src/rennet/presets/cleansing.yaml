# "Two criteria" cleansing, as far as its abstract goes: fine-tuned CNNs vote, and nothing but the
# two criteria decides. The abstract names no network; the paper cites the first two. It wants a GPU.
# It gives no recipe either, so they are fine-tuned with the default one.
off_topic: {drop: false}
cleanse:
  probes: []
  fine_tuned: [efficientnet_b0.ra_in1k, resnet50d.ra2_in1k, convnext_tiny.fb_in1k]
  thresholds: [0.1, 0.2, 0.5]
  votes: [all, majority, any]
  least_doubts: [0.0]
  may_keep_all: false
  floor: 1
probe:
  arms: [raw, canonical, cleansed, random_removal]
  more_encoders: []
evaluate: {model: first}
train:
  arms: [raw, canonical, cleansed, random_removal]
  backbones: [efficientnet_b0.ra_in1k]
  seeds: [42, 1, 2]
