# The strongest encoders that a CPU can bear: SigLIP 2 takes CLIP's place, in every stage,
# and DINOv2-S sees more pixels.
embed: {model: ViT-B-16-SigLIP2, pretrained: webli}
cleanse: {image_size: 224}
