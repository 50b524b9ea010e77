"""`params.yaml` as typed, validated objects. The defaults are those of a new project."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML

from rennet.base.errors import RennetError

T = TypeVar("T")
S = TypeVar("S", bound="Section")

Arm = Literal["raw", "canonical", "balanced", "capped", "cleansed", "random_removal"]
CLEANSING_ARMS = ("cleansed", "random_removal")
# The settings in which models are compared, best first: the first is the one that `predict` uses.
COMPARED = ("cleansed", "raw", "retrained")
# Accepts a keyword in any letter case. Not for arms, whose names are part of paths in dvc.yaml.
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Vote = Literal["all", "majority", "any"]
LabelSpace = Literal["raw", "rescored", "retrained"]
FolderRole = Literal["train", "val", "test", "source", "label", "unlabelled"]


def _without_repeats(values: list[T]) -> list[T]:
    if len(set(values)) < len(values):
        raise ValueError("a value is repeated")
    return values


# Each description ends the sentence "It must be ..." of an error message.
Unique = AfterValidator(_without_repeats)
Count = Annotated[int, Field(ge=1, description="a whole number, 1 or more")]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False, description="a number above 0")]
Share = Annotated[float, Field(ge=0, le=1, description="a number from 0 to 1")]
Part = Annotated[float, Field(gt=0, lt=1, description="a number above 0 and below 1")]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="a whole number from 0 to 2^32 - 1")]
Backbone = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
FrozenEncoder = Annotated[str, Field(pattern=r"^\w[\w.-]*(/.+)?$")]
Flag = Annotated[bool, Field(strict=False, description="true or false")]
Template = Annotated[str, Field(pattern=r"\{name\}", description="text with {name} in it")]
Words = Annotated[list[str], Field(description="a list of words, such as [gold, reserve]")]
Column = Annotated[str | None, Field(pattern=r"\S", description="null, or a column's name")]
Names = Annotated[
    list[Annotated[str, Field(pattern=r"\S")]],
    Field(description="a list of labels, such as [cat, Not sure]"),
]
Arms = Annotated[
    list[Arm], Unique, Field(description=f"a list of different arms: {', '.join(get_args(Arm))}")
]
Prompts = Annotated[
    list[Annotated[str, Field(pattern=r"\S")]],
    Field(description="a list of phrases, such as [a product in packaging]"),
]
Shares = Annotated[
    list[Share], Field(min_length=1, description="a list of numbers from 0 to 1, such as [0, 0.2]")
]
Strengths = Annotated[
    list[Positive], Field(min_length=1, description="a list of numbers above 0, such as [0.1, 1]")
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Cluster(Section):
    address: str | None = Field(
        default=None, description="null, or a Ray cluster's address, such as auto or head:6379"
    )
    storage: str | None = Field(
        default=None, min_length=1, description="null, or a folder or a URL that every node reaches"
    )


class Manifest(Section):
    file: str | None = Field(default=None, min_length=1, description="null, or a table's path")
    automatic: Flag = True
    path_column: Column = None
    label_column: Column = None
    split_column: Column = None
    group_column: Column = None
    group_pattern: str | None = Field(
        default=None, min_length=1, description="null, or a regular expression"
    )
    class_names: Names = []
    leave_out: Names = []

    @model_validator(mode="after")
    def _has_one_source_of_groups(self) -> Self:
        if self.group_column and self.group_pattern:
            raise ValueError("manifest.group_column and manifest.group_pattern can't both be set")
        try:
            re.compile(self.group_pattern or "")
        except re.error as error:
            raise ValueError(f"manifest.group_pattern is no regular expression: {error}") from None
        return self


class Ingest(Section):
    shard_mb: Count = 256


class Fingerprint(Section):
    decode: Annotated[Literal["reduced", "full"], AnyCase] = "reduced"
    folders: dict[str, Annotated[FolderRole, AnyCase]] = Field(
        default={},
        description=f"a map from folder names to one of: {', '.join(get_args(FolderRole))}",
    )


class Embed(Section):
    model: str = Field(default="ViT-B-32-quickgelu", description="an open_clip model or a backbone")
    pretrained: str = Field(
        default="openai",
        min_length=1,
        description="an open_clip weights tag, or the path of a file",
    )


class OffTopic(Section):
    drop: Flag = True
    threshold: Share = 0.5


class Filter(Section):
    keep: Prompts = []
    drop: Prompts = []
    require_labels: Flag = False
    random_labels: Flag = False
    robust: Flag = True
    threshold: Share = 0.5
    c: Strengths = [0.001, 0.01, 0.1, 1.0, 10.0]
    seed: Seed = 42

    @model_validator(mode="after")
    def _has_both_kinds_of_prompt_or_neither(self) -> Self:
        if bool(self.keep) != bool(self.drop):
            raise ValueError("filter.keep and filter.drop must both have a prompt, or neither")
        return self


class Group(Section):
    method: Annotated[Literal["verified", "hash"], AnyCase] = "verified"
    radius: int = Field(default=2, ge=0, le=10, description="a whole number from 0 to 10")


class Canonicalize(Section):
    accept: Annotated[Literal["safe", "all"], AnyCase] = "safe"
    query_words: Words = []
    stop_list: Words = []
    equivalents: dict[str, str] = Field(
        default={}, description="a map of words, such as {goats: goat}"
    )
    min_endings: Count = 8
    name_columns: Words = ["name", "cheese"]
    synonym_columns: Words = ["synonyms", "alt_spellings"]
    type_columns: Words = ["type", "rind"]


class Split(Section):
    min_images: Count = 10
    cap: int | None = Field(default=None, ge=3, description="null, or a whole number, 3 or more")
    conflicts: Annotated[Literal["drop", "keep"], AnyCase] = "drop"
    val: Part = 0.15
    test: Part = 0.15
    seed: Seed = 42

    @model_validator(mode="after")
    def _leaves_a_training_set(self) -> Self:
        if self.val + self.test >= 1:
            raise ValueError("split.val and split.test must add up to less than 1")
        return self


class Cleanse(Section):
    probes: Annotated[list[FrozenEncoder], Unique] = Field(
        default=["embed", "vit_small_patch14_dinov2.lvd142m"],
        description="a list of different encoders: embed, backbones, or open_clip's MODEL/TAG",
    )
    fine_tuned: Annotated[list[Backbone], Unique] = Field(
        default=[], description="a list of different backbones, such as [efficientnet_b0.ra_in1k]"
    )
    image_size: int = Field(default=168, ge=32, description="a whole number, 32 or more")
    folds: int = Field(default=5, ge=2, description="a whole number, 2 or more")
    thresholds: Shares = [0.0]
    votes: list[Annotated[Vote, AnyCase]] = Field(
        default=["all"],
        min_length=1,
        description=f"a list of vote rules: {', '.join(get_args(Vote))}",
    )
    least_doubts: Shares = [0.5]
    may_keep_all: Flag = True
    floor: Count = 3
    seed: Seed = 42

    @model_validator(mode="after")
    def _has_a_classifier(self) -> Self:
        if not self.probes and not self.fine_tuned:
            raise ValueError("cleanse.probes or cleanse.fine_tuned must name a classifier")
        return self


class Audit(Section):
    c: Positive = 0.1
    seed: Seed = 42


class ZeroShot(Section):
    domain_template: Template = "a photo of {name}"


class Probe(Section):
    arms: Arms = ["raw", "canonical", "cleansed"]
    more_encoders: Annotated[list[FrozenEncoder], Unique] = Field(
        default=["vit_small_patch14_dinov2.lvd142m"],
        description="a list of different encoders: backbones, or open_clip's MODEL/TAG",
    )
    c: Strengths = [0.001, 0.01, 0.1, 1.0, 10.0]
    blend: Flag = True

    @model_validator(mode="after")
    def _does_not_repeat_embed(self) -> Self:
        if "embed" in self.more_encoders:
            raise ValueError("the probe always has embed's encoder: take it out of more_encoders")
        return self


class Control(Section):
    backbone: Backbone
    arm: Literal["balanced", "capped"]
    seed: Seed


class Train(Section):
    arms: Arms = ["raw", "canonical", "cleansed"]
    backbones: Annotated[list[Backbone], Unique] = Field(
        default=[],
        description="a list of different names, such as [resnet18, torchvision.convnext_tiny]",
    )
    seeds: Annotated[list[Seed], Unique] = Field(
        default=[42], description="a list of different whole numbers, such as [42, 1, 2]"
    )
    controls: Annotated[list[Control], Unique] = Field(
        default=[],
        description="a list of cells, such as [{backbone: resnet18, arm: capped, seed: 42}]",
    )
    pretrained: Flag = True
    image_size: int | None = Field(
        default=None, ge=32, description="null, or a whole number, 32 or more"
    )
    epochs: Count = 25
    batch_size: int = Field(default=64, ge=2, description="a whole number, 2 or more")
    batch_sizes: dict[str, Annotated[int, Field(ge=2)]] = Field(
        default={}, description="a map from backbones to batch sizes, such as {resnet50: 32}"
    )
    learning_rate: Positive = 3e-4
    layer_decay: float = Field(default=0.8, gt=0, le=1, description="a number above 0, at most 1")
    fit_head_first: Flag = True
    keep_best_epoch: Flag = True
    weight_decay: Share = 0.05
    label_smoothing: Share = 0.1
    min_crop_area: float = Field(
        default=0.25, gt=0, le=1, description="a number above 0, at most 1"
    )

    @property
    def has_cells(self) -> bool:
        return bool(self.arms and self.backbones and self.seeds)

    def recipe(self) -> dict[str, Any]:
        """The training settings that all models share: all but the arm, backbone and seed."""
        return self.model_dump(exclude={"arms", "backbones", "seeds", "controls"})

    @model_validator(mode="after")
    def _controls_use_a_trained_backbone(self) -> Self:
        for control in self.controls:
            if control.backbone not in self.backbones or not self.has_cells:
                raise ValueError(
                    f"train.controls names {control.backbone}, which train does not run"
                )
        return self


class Evaluate(Section):
    model: Annotated[Literal["best_on_val", "first"], AnyCase] = "best_on_val"
    folds: int = Field(default=5, ge=2, description="a whole number, 2 or more")
    cv_images: Count = 25_000
    draws: Count = 10_000
    resamples: Count = 5_000
    seed: Seed = 42


class Params(Section):
    archive: str = Field(min_length=1, description="the path of a folder or a zip, or a URL")
    label_space: Annotated[LabelSpace, AnyCase] = "raw"
    manifest: Manifest = Manifest()
    cluster: Cluster = Cluster()
    ingest: Ingest = Ingest()
    fingerprint: Fingerprint = Fingerprint()
    embed: Embed = Embed()
    # Its keys are defined by the files in images/checks/, so `images.quality` validates it.
    quality: dict[str, Any] = Field(
        default={}, description="a map of `drop` and the checks' thresholds, such as {side: 64}"
    )
    off_topic: OffTopic = OffTopic()
    filter: Filter = Filter()
    group: Group = Group()
    canonicalize: Canonicalize = Canonicalize()
    split: Split = Split()
    cleanse: Cleanse = Cleanse()
    zero_shot: ZeroShot = ZeroShot()
    probe: Probe = Probe()
    train: Train = Train()
    audit: Audit = Audit()
    evaluate: Evaluate = Evaluate()

    @property
    def cleanses(self) -> bool:
        fine_tuned = self.train.arms if self.train.backbones else []
        return not {*self.probe.arms, *fine_tuned}.isdisjoint(CLEANSING_ARMS)

    @model_validator(mode="after")
    def _label_space_has_its_arm(self) -> Self:
        arm = "canonical" if self.label_space == "retrained" else "raw"
        key = "train" if self.train.has_cells else "probe"
        if arm not in getattr(self, key).arms:
            raise ValueError(f"label_space is {self.label_space}, so {key}.arms must include {arm}")
        return self


def read_yaml(path: Path, keep_layout: bool = False) -> Any:
    """Read YAML 1.2, as DVC does, where `1e-4` is a number and `no` is a word."""
    with path.open("rb") as file:
        try:
            return YAML(typ="rt" if keep_layout else "safe").load(file)
        except Exception as error:  # For a value such as 2024-13-45, ruamel raises no YAMLError.
            raise RennetError(
                f"{path.name} is not valid YAML: {error}",
                "Mend it and save it as UTF-8. Indent with spaces, and put quotation marks around\n"
                "text that looks like a date or holds a colon.",
            ) from None


def parse_params(values: object) -> Params:
    """Validate the contents of `params.yaml`."""
    return parse_as(Params, values)


def parse_as(model: type[S], values: object) -> S:
    """Validate params against `model`. The error names every bad key and what it allows."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem, model, values) for problem in error.errors())
        raise RennetError("\n".join(problems), "Change it in params.yaml, or with -S.") from None


def _explain(problem: ErrorDetails, section: type[Section], value: Any) -> str:
    """Word one of pydantic's errors. `section` and `value` are followed down to the bad key."""
    keys: list[str] = []
    for name in problem["loc"]:
        keys.append(str(name))
        key = ".".join(keys)
        field = section.model_fields.get(str(name))
        if field is None:
            return f"{key} is not a param. The keys here are: {', '.join(section.model_fields)}."
        value = value.get(name)
        if not isinstance(field.default, Section):
            allowed = field.description or f"one of: {', '.join(get_args(field.annotation))}"
            said = "missing" if value is None else repr(value)
            return f"{key} is {said}. It must be {allowed}.{_quoting(problem)}"
        section = type(field.default)
    if problem["type"] == "value_error":
        return f"{problem['ctx']['error']}."
    where = ".".join(keys) or "params.yaml"
    return f"{where} must hold the keys: {', '.join(section.model_fields)}."


def _quoting(problem: ErrorDetails) -> str:
    """A hint on quotation marks, if they are at fault: YAML reads 007 as a number, "7" as text."""
    kind, value = problem["type"], problem["input"]
    if kind == "string_type" and isinstance(value, int | float | date):
        return " Put quotation marks around text that looks like a number or a date."
    if kind in ("int_type", "float_type") and isinstance(value, str):
        return " Write a number without quotation marks, and a fraction with a point."
    return ""
