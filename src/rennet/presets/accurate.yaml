# The strongest encoders that a CPU can bear: SigLIP 2 takes CLIP's place, in every stage.
embed: {model: ViT-B-16-SigLIP2, pretrained: webli}
