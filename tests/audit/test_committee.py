"""Scores, weights, persons, several attributes and segments, against independent figures."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from pytest import approx
from sklearn.metrics import roc_auc_score

from steadfair import InputError, audit_update
from steadfair.metrics.cutoff import Accept


def scored(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"sex": rng.choice(["F", "M"], rows), "age": rng.integers(18, 70, rows)})
    merit = rng.normal(size=rows) - 0.5 * (table.age < 30)
    old, new, luck = (merit + rng.normal(size=rows) * noise for noise in (1, 0.5, 0.7))
    return table.assign(
        y=(luck > -0.5) * 1, old=old.round(1), new=new.round(1), w=rng.lognormal(size=rows)
    )


def audit(table, **options):
    options = {"sensitive_features": table.sex, "favourable": 1, "accept": "at_least:0"} | options
    return audit_update(table.y, table.old, table.new, **options)


TABLE = scored()


@pytest.mark.parametrize("weighted", [False, True])
def test_the_committees_figures_agree_with_fairlearn(weighted):
    weights = TABLE.w if weighted else None
    result = audit(
        TABLE, sensitive_features=TABLE[["sex", "age"]], each=True, pairs=True, bands={"age": [30]},
        sample_weight=weights,
    )  # fmt: skip
    assert [each.name for each in result.attributes] == ["sex", "age", "sex & age"]
    band = np.where(TABLE.age < 30, "under 30", "30 or more")
    for attribute, names in zip(
        result.attributes[1:], (band, TABLE.sex + " & " + band), strict=True
    ):
        for model in ("old", "new"):
            accepted, ratio = (TABLE[model] >= 0) * 1, getattr(attribute.acceptance_ratio, model)
            assert ratio == approx(
                fair.demographic_parity_ratio(
                    TABLE.y, accepted, sensitive_features=names, sample_weight=weights
                )
            )
            assert min(getattr(g.acceptance_ratio, model) for g in attribute.groups) == approx(
                ratio
            )
            for group in attribute.groups:
                rows = names == group.name
                by = {"sample_weight": weights[rows] if weighted else None}
                for ours, theirs, values in (
                    (group.acceptance_rate, fair.selection_rate, accepted),
                    (group.true_positive_rate, fair.true_positive_rate, accepted),
                    (group.false_positive_rate, fair.false_positive_rate, accepted),
                    (group.auc, roc_auc_score, TABLE[model]),
                ):
                    assert getattr(ours, model) == approx(theirs(TABLE.y[rows], values[rows], **by))
                    assert (
                        ours.low < ours.new < ours.high and ours.old_low < ours.old < ours.old_high
                    )
    assert result.unfair_regression.value == max(
        a.unfair_regression.value for a in result.attributes
    )
    assert result.acceptance_ratio.new == min(a.acceptance_ratio.new for a in result.attributes)


def test_the_aucs_interval_is_as_wide_as_the_bootstraps():
    women, rng = TABLE[TABLE.sex == "F"], np.random.default_rng(0)
    areas = [
        roc_auc_score(women.y, women.old, sample_weight=rng.poisson(size=len(women)))
        for _ in range(150)
    ]
    found = audit(TABLE).groups[0].auc
    assert found.old_high - found.old_low == approx(3.92 * np.std(areas), rel=0.15)


def test_swaps_are_counted_by_outcome():
    table = TABLE.assign(y=TABLE.y.mask(TABLE.age > 60))
    out = table[(table.sex == "F") & (table.old >= 0) & (table.new < 0)]
    swap = audit(table).groups[0].swapped_out
    assert (swap.rows, swap.favourable, swap.missing_labels) == (
        len(out),
        out.y.sum(),
        out.y.isna().sum(),
    )
    assert swap.unfavourable_rate.value == approx(1 - out.y.mean())


def flat(result):
    figures = result.to_dict()
    return pd.json_normalize([*figures.pop("groups"), figures]).select_dtypes(float)


@pytest.mark.parametrize("scale", [10, 1e200, 1e-200])
def test_the_weights_unit_changes_nothing(scale):
    found, expected = (audit(TABLE, sample_weight=TABLE.w * k, cost_ratio=3) for k in (scale, 1))
    pd.testing.assert_frame_equal(flat(found), flat(expected))


def test_copies_of_a_person_change_no_interval():
    copies = TABLE.loc[TABLE.index.repeat(4)].reset_index()
    found, expected = flat(audit(copies, person=copies["index"])), flat(audit(TABLE))
    shared = [
        column
        for column in expected
        if "rate" in column or "auc" in column or "regression" in column
    ]
    pd.testing.assert_frame_equal(
        found[[*shared, "accuracy_p_value"]], expected[[*shared, "accuracy_p_value"]]
    )


def test_a_perfect_ranking_of_few_rows_is_not_certain():
    truth, scores = [1, 1, 0, 0, 0] * 2, [5, 4, 3, 2, 1] * 2
    options = {"sensitive_features": [*"aaaaabbbbb"], "favourable": 1, "accept": "at_least:4"}
    found = audit_update(truth, scores, scores, **options).groups[0].auc
    assert found.new == 1 and found.low < 0.6


def test_each_model_may_have_its_own_cut_off_or_none():
    mixed = TABLE.assign(old=(TABLE.old >= 0) * 1, new=-TABLE.new)
    result = audit(mixed, accept=None, new_accept={"lowest": 0.6})
    cutoff = result.cutoffs["new"]
    assert list(result.cutoffs) == ["new"] and 0.6 <= cutoff.accepted < 0.65
    assert cutoff.accepted == (mixed.new <= cutoff.value).mean()
    assert result.groups[0].auc.new == approx(audit(TABLE).groups[0].auc.new)
    assert np.isnan(result.groups[0].auc.old)


def test_single_precision_scores_reach_their_cut_off():
    narrow = TABLE.astype({"old": "float32", "new": "float32"})
    assert (
        audit(narrow, accept="at_least:0.7").cutoffs == audit(TABLE, accept="at_least:0.7").cutoffs
    )


@pytest.mark.parametrize("kind", ["at_least", "below", "at_most"])
@pytest.mark.parametrize("cut", [0.7, 0.1])  # in single precision, a hair less and a hair more
def test_a_tie_is_one_whatever_the_other_rows_hold(kind, cut):
    scores = np.array([np.float32(cut), cut, 1 / 3])
    assert Accept(**{kind: cut}).accepts(scores)[:2].tolist() == [kind != "below"] * 2
    assert not Accept(at_least=640.00001).accepts(np.array([640.0]))


@pytest.mark.parametrize(("rule", "word"), [("at_least:640", "refuse"), ("below:15", "accept")])
def test_a_cut_off_on_another_scale_never_passes(rule, word):
    result = audit(TABLE, accept=rule, max_gap=0.5)
    assert result.verdict == "inconclusive" and f"Both models {word} every row" in result.reasons[0]


def test_rows_that_weigh_nothing_change_no_figure():
    padded = pd.concat([TABLE, scored(400, seed=1).assign(w=0.0)], ignore_index=True)
    options = {"accept": "highest:0.6", "max_gap": 0.1, "cost_ratio": 2}
    plain, more = (
        audit(each, sample_weight=each.w, person=each.index // 3, **options)
        for each in (TABLE, padded)
    )
    assert more.checks == plain.checks
    for name in "unfair_regression", "acceptance_ratio", "cost":
        assert vars(getattr(more, name)) == approx(vars(getattr(plain, name)))


def test_a_pair_with_no_two_large_groups_is_listed_and_the_rest_are_judged():
    options = {"each": True, "pairs": True, "bands": {"age": [44]}, "min_group": 600}
    result = audit(TABLE, sensitive_features=TABLE[["sex", "age"]], **options)
    assert [each.name for each in result.attributes] == ["sex", "age"]
    assert result.not_judged == ("By sex & age, fewer than two groups are large enough to judge.",)


def test_scores_read_the_wrong_way_round_never_pass():
    result = audit(TABLE.assign(new=TABLE.old), accept="below:0", max_gap=0.5)
    assert result.verdict == "inconclusive" and "right way round" in result.reasons[0]


def test_small_groups_are_listed_and_do_not_widen_the_interval():
    sex = TABLE.sex.mask(TABLE.index < 4, "X")
    assert audit(TABLE, sensitive_features=sex, max_gap=0.2).verdict == "inconclusive"
    result = audit(TABLE, sensitive_features=sex, max_gap=0.2, min_group=30)
    assert result.verdict == "pass" and "'X'" in result.not_judged[-1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"new": TABLE.new.mask(TABLE.index == 7)}, {}, "'new' has no score in row 7"),
        ({"new": "high"}, {}, "'new' holds 'high' in row 0"),
        ({}, {"favourable": None}, "cut-off needs `favourable`"),
        ({}, {"new_accept": "top:0.5"}, "new_accept is 'top:0.5'"),
        ({}, {"sample_weight": -TABLE.w}, "weight of 0 or more"),
        ({}, {"person": TABLE.age[::-1]}, "indexes .* disagree"),
        ({}, {"bands": [26]}, "Name its column"),
        ({}, {"explain": TABLE[:10]}, "explain has 10"),
        ({}, {"explain": True}, "frame of other columns"),
        ({}, {"cost_ratio": 0}, "above 0"),
        ({}, {"min_ratio": 80}, "0.8 for four fifths"),
        ({}, {"min_group": 1000}, "lower it"),
    ],
)
def test_bad_input_names_its_cause(change, options, message):
    with pytest.raises(InputError, match=message):
        audit(TABLE.assign(**change), **options)


def segments(seed, rule, rows=6000, copies=1):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"limit": rng.integers(10, 200, rows), "usage": rng.random(rows)})
    table["region"], table["income"] = rng.choice([*"nesw"], rows), rng.lognormal(10, 1, rows)
    table["income"] = table.income.mask(rng.random(rows) < 0.2)
    table["flips"] = rng.random(rows) < 0.04 + 0.26 * table.eval(rule)
    table["young"] = rng.random(rows) < np.where(table.limit < 50, 0.6, 0.2)
    table = table.loc[table.index.repeat(copies)].reset_index()
    truth = table["index"] % 2 == 0
    return audit_update(
        truth, truth, truth ^ table.flips, sensitive_features=table.young, person=table["index"],
        explain=table[["limit", "usage", "region", "income"]],
    ).segments  # fmt: skip


def test_a_planted_segment_comes_first_and_noise_has_none():
    found = [segments(seed, "limit < 50 and region == 's'")[0] for seed in range(10)]
    assert (
        sum(
            "region is 's'" in s.rule and "limit < " in s.rule and s.rule.count(" and ") == 1
            for s in found
        )
        >= 9
    )
    assert sum(s.low < 0.3 < s.high for s in found) >= 8
    assert np.mean([s.groups["young"]["True"] for s in found]) == approx(0.6, abs=0.05)
    assert sum(bool(segments(seed, "limit < 0")) for seed in range(10)) <= 1
    assert sum(bool(segments(seed, "limit < 0", 600, copies=12)) for seed in range(10)) <= 1


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("income != income", "income is missing"),
        ("limit == 10", "limit = 10"),
        ("region != 'n'", "region is not 'n'"),
        ("not income >= 9000", r"\(income < \d{3}0 or missing\)"),
    ],
)
def test_rules_read_as_they_were_planted(rule, words):
    assert pd.Series([segments(0, rule, 30_000)[0].rule]).str.fullmatch(words).item()
