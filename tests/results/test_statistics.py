import itertools
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skill_replay.results.statistics import FEWEST_THAT_CAN_TELL, Tally, paired, paired_rates, pass_at_k

SCORE_DIFFERENCES = st.lists(st.integers(-12, 12).map(lambda n: n / 12), min_size=1, max_size=30)


@pytest.mark.parametrize(
    ("passed", "total", "k"), [(0, 5, 1), (2, 5, 1), (2, 5, 4), (3, 200, 100), (5, 5, 5)]
)
def test_pass_at_k_is_the_hypergeometric_chance_of_a_pass(passed, total, k):
    assert pass_at_k(Tally(passed, total), k) == pytest.approx(stats.hypergeom.sf(0, total, passed, k))


@pytest.mark.parametrize("seed", range(8))
def test_the_p_value_is_scipys_exact_permutation_test(seed):
    draw = random.Random(seed)
    steps = draw.choice([3, 5, 20])
    whole = [draw.randint(-steps // 2, steps) for _ in range(draw.randint(3, 11))]
    expected = stats.permutation_test([whole], sum, permutation_type="samples", n_resamples=math.inf)
    assert paired([n / steps for n in whole]).p_value == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(("better", "worse"), [(9, 1), (30, 45), (1100, 1000)])
def test_with_one_sample_each_it_is_the_exact_mcnemar_test(better, worse):
    result = paired([1] * better + [-1] * worse + [0] * 50)
    assert result.p_value == pytest.approx(stats.binomtest(better, better + worse).pvalue)


@pytest.mark.parametrize("count", [41, 164, 1640])
def test_the_interval_of_an_ordinary_sample_is_students(count):
    draw = random.Random(count)
    differences = [draw.randint(-3, 5) / 5 for _ in range(count)]
    assert paired(differences).interval == pytest.approx(
        stats.ttest_1samp(differences, 0).confidence_interval()
    )


@given(SCORE_DIFFERENCES)
def test_the_interval_excludes_zero_exactly_when_the_sample_can_tell(differences):
    result = paired(differences)
    low, high = result.interval
    assert -1 <= low <= result.mean <= high <= 1 and low < high
    assert result.can_tell == (result.p_value < 0.05) == (not low <= 0 <= high)


@given(SCORE_DIFFERENCES)
def test_swapping_the_arms_mirrors_the_result(differences):
    one, other = paired(differences), paired([-each for each in differences])
    assert other.p_value == pytest.approx(one.p_value)
    assert other.interval == pytest.approx((-one.interval[1], -one.interval[0]))


@pytest.mark.parametrize("difference", [0.01, 0.2, 1, -1])
def test_a_handful_of_tasks_cannot_tell_however_well_they_agree(difference):
    assert not paired([difference] * (FEWEST_THAT_CAN_TELL - 1)).can_tell
    assert paired([difference] * FEWEST_THAT_CAN_TELL).can_tell


def test_ties_leave_room_for_the_tasks_that_were_not_seen():
    assert paired([0]).interval == (-1, 1)
    unseen = stats.binomtest(0, 164, alternative="less").proportion_ci().high
    assert paired([0] * 164).interval == pytest.approx((-unseen, unseen))


def test_rounding_error_is_no_difference():
    assert paired([0.1 + 0.2 - 0.3] * 20).differing == 0


def test_many_samples_of_one_task_are_still_one_task():
    assert not paired_rates([(Tally(0, 100), Tally(100, 100))]).can_tell


def test_the_arm_with_more_samples_is_not_called_better_for_that():
    tasks = [(Tally(0, 1), Tally(2, 10))] * 8
    assert paired([0.2] * 8).can_tell
    assert paired_rates(tasks).p_value == pytest.approx(2 * stats.hypergeom.pmf(0, 11, 2, 1) ** 8)


@pytest.mark.parametrize(("samples", "rate"), [((2, 2), 0.5), ((1, 4), 0.3)])
def test_identical_arms_are_called_different_at_most_one_time_in_twenty(samples, rate):
    """Every outcome of seven tasks is weighed, so this is the true rate and no estimate."""
    arms = [{Tally(n, total): stats.binom.pmf(n, total, rate) for n in range(total + 1)} for total in samples]
    chance = {(one, other): arms[0][one] * arms[1][other] for one, other in itertools.product(*arms)}
    called = sum(
        math.prod(
            chance[task] ** tasks.count(task) / math.factorial(tasks.count(task)) for task in set(tasks)
        )
        for tasks in itertools.combinations_with_replacement(chance, 7)
        if abs(sum(c.passed / c.total - b.passed / b.total for b, c in tasks)) > 1
        and paired_rates(tasks).can_tell
    )
    assert 0 < called * math.factorial(7) <= 0.05


def test_a_small_gain_is_still_found_where_the_grid_must_be_coarse():
    draw = random.Random(0)
    tasks = [
        tuple(Tally(sum(draw.random() < rate for _ in range(n)), n) for rate, n in [(0.5, 99), (0.52, 101)])
        for _ in range(300)
    ]
    differences = [new.passed / new.total - old.passed / old.total for old, new in tasks]
    expected = stats.ttest_1samp(differences, 0).pvalue
    assert math.log(paired_rates(tasks).p_value) == pytest.approx(math.log(expected), rel=0.2)
