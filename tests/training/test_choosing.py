from rennet.training.choosing import rank_models


def scored(val, test, *spaces):
    return {space: {"val_top1": val, "top1": test} for space in spaces or ("raw",)}


def test_val_chooses_and_test_has_no_say():
    scores = {"small": scored(0.6, 0.9), "large": scored(0.8, 0.1), "probe": scored(0.7, 0.9)}
    assert rank_models(scores, list(scores)) == ["large", "small", "probe"]


def test_a_tie_goes_to_the_probe():
    scores = {"net": scored(0.7, 0.9), "probe": scored(0.7, 0.1)}
    assert rank_models(scores, list(scores))[0] == "probe"


def test_models_are_compared_in_one_label_space():
    scores = {"net": scored(0.7, 0), "probe": scored(0.6, 0) | scored(0.9, 0, "cleansed")}
    assert rank_models(scores, list(scores))[0] == "net"


def test_a_model_with_no_stored_weights_is_never_chosen():
    scores = {"net": scored(0.5, 0.5), "probe": scored(0.9, 0.9)}
    assert rank_models(scores, ["net"])[0] == "net"


def test_a_model_with_fewer_arms_can_win():
    scores = {"net": scored(0.5, 0.5, "raw", "retrained"), "probe": scored(0.9, 0.9)}
    assert rank_models(scores, list(scores))[0] == "probe"
