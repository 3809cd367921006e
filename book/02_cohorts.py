# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Who is in the study?
#
# How long does a patient with COVID-19 stay in hospital?
# Two analysts with the same records can give very different answers, and neither need have made a slip.
# One counts a transfer between wards as a discharge, and the other does not.
# One includes the patient who came for a broken hip and caught the virus on the ward, and the other does not.
#
# The patients and stays that a study is about are its *cohort*.
# Every later number in this book is a statement about a cohort, so we define ours with care.
# In this chapter we
#
# - join a hospital's *visits* into *stays*;
# - select a cohort by rules, and count what each rule removes;
# - describe who is left, and see how an innocent rule can bend the answer.

# %% tags=["parameters"]
profile = "book"  # quick, book or paper
seed = 0  # controls every random draw
output_dir = "results/02_cohorts"  # where results are written
source = ""  # your OMOP export or database; empty simulates a hospital
schema = None  # the schema of the OMOP tables in a database
cohort = None  # a name or a YAML file; None: covid, or inpatient with a source
visit_concepts = None  # the visit concepts that count as a hospital stay

# %%
import tempfile

import pandas as pd
from IPython.display import display
from tableone import TableOne

import ehrbook as eb
from ehrbook import plots
from ehrbook.plots.cohorts import plot_early_export, plot_flow, plot_visits
from ehrbook.publish import HospitalChapter, plain, say
from ehrbook.publish.privacy import is_small, merge_small_steps
from ehrbook.sources.timeline import MERGE_VISITS

chapter = HospitalChapter(globals())
DAY = pd.Timedelta(days=1)

# %% [markdown]
# ## From visits to stays
#
# A hospital's computer opens a new *visit* whenever its paperwork needs one: on a move from the emergency room to a ward, or to another building.
# The patient notices nothing, and has certainly not gone home.
# Here are four visits of one invented patient, who tested positive for the virus on 25 March.

# %%
visits = pd.DataFrame(
    [
        (1, "2020-04-01 10:00", "2020-04-03 12:00"),
        (2, "2020-04-03 12:00", "2020-04-10 11:00"),
        (3, "2020-04-05 08:00", "2020-04-07 09:00"),
        (4, "2020-04-20 14:00", "2020-04-23 10:00"),
    ],
    columns=["id", "start", "end"],
).astype({"start": "datetime64[us]", "end": "datetime64[us]"})
tested = pd.Timestamp("2020-03-25 09:00")

# %% [markdown]
# Visits that touch or overlap are one *stay*.
# Sort a patient's visits by their start $s_i$, and call their ends $e_i$.
# Visit $i$ opens a new stay only if it starts after *every* earlier visit has ended:
#
# $$s_i > \max_{j < i} e_j.$$
#
# Counting the visits that open a stay then gives each stay a number.

# %%
latest_end = visits.end.cummax().shift()
opens = ~(visits.start <= latest_end)
by_hand = visits.groupby(opens.cumsum()).agg(
    stay_id=("id", "first"),
    admitted_at=("start", "min"),
    discharged_at=("end", "max"),
)
by_hand

# %% [markdown]
# Visit 2 begins in the minute that visit 1 ends, and visit 3 lies inside visit 2.
# In the figure, look also at which stay has the positive test in the two weeks before it.

# %% tags=["remove-input"]
plots.show(
    plot_visits(visits, by_hand, tested, days_before=14),
    "Four visits of an invented patient make two stays. Only the first stay "
    "has the positive test in the 14 days before its admission.",
    alt="Three touching or overlapping bars form one stay of nine days. A "
    "fourth bar, ten days later, is a second stay. A vertical line for the "
    "test crosses the window before the first stay only.",
)

# %% [markdown]
# A hospital's tables can be too large for a laptop, and often may not leave their server.
# So the library does the same in SQL, which runs wherever the data are.
# `MAX(...) OVER` is our `cummax`, and `SUM(...) OVER` is our `cumsum`.
# The first step adds one thing: it gives a visit that has no end yet a reach to compare with.

# %% tags=["remove-input"]
say(f"```sql\n{MERGE_VISITS.strip()}\n```")

# %% [markdown]
# ## A cohort is a list of rules
#
# OMOP names everything by a number, its *concept*: 9201 is an inpatient visit, and 255848 is pneumonia.
# Concepts form a hierarchy, in which viral pneumonia is a *descendant* of pneumonia.
# A rule that names a concept takes its descendants too.
# The book uses three cohorts, of which the last two follow the TransMED paper.
#
# | Cohort | Stays |
# |---|---|
# | `inpatient` | Every hospital stay of at least 24 hours. |
# | `covid` | Those of adults, from 2020 on, with a positive test in the 14 days or a COVID-19 diagnosis in the 7 days before admission. |
# | `srd` | *Severe respiratory disease*: those at any age with influenza, pneumonia or acute respiratory distress syndrome (ARDS, a sudden failure of the lungs), and no sign of COVID-19. |
#
# `covid` is the *target*: the new disease, with few patients, that we want to predict for.
# `srd` is the *source*: older diseases, with many patients, that a model can learn from first.
#
# Let us write our patient as three OMOP tables, and check the library against the figure.

# %%
names = ["visit_occurrence_id", "visit_start_datetime", "visit_end_datetime"]
visit = visits.set_axis(names, axis=1).assign(visit_concept_id=9201)
test = {
    "measurement_concept_id": [706163],  # a test for the virus
    "value_as_concept_id": [9191],  # positive
    "measurement_datetime": [tested],
}
export = {
    "person": pd.DataFrame({"year_of_birth": [1950]}),
    "visit_occurrence": visit,
    "measurement": pd.DataFrame(test),
}

# %%
folder = tempfile.TemporaryDirectory()
for name, rows in export.items():
    rows.assign(person_id=1).to_csv(f"{folder.name}/{name}.csv", index=False)

everyone = eb.read_omop(folder.name, "inpatient").stays
assert everyone[by_hand.columns].values.tolist() == by_hand.values.tolist()
eb.read_omop(folder.name, "covid").stays.iloc[:, :7]

# %% [markdown]
# The second stay is not in `covid`, because by then the test was 26 days old.
# The admission is the *index date*: the moment from which all windows are measured.
# `eb.cohort_sql("covid", "postgres")` returns the whole query, to read or to hand to a database administrator.
#
# ## The whole hospital
#
# `chapter.read()` calls `eb.read_omop` with the parameters at the top of this page.
# A study should show its *attrition*: how many stays each rule removed.
# In the flow chart, look for the rule that removes the most, and ask whether you expected it.

# %%
records = chapter.read()
stays, attrition = records.stays, records.attrition
if chapter.private:
    attrition = merge_small_steps(attrition)

# %% tags=["remove-input"]
n_stays, n_patients = map(chapter.count, attrition.iloc[-1, 1:3])
plots.show(
    plot_flow(attrition, chapter.count),
    f"From all visits to the cohort ({chapter.origin}). Each box holds what "
    "is left after its rule.",
    alt=f"A flow chart of {len(attrition)} steps, from "
    f"{chapter.count(attrition.stays[0])} visits to {n_stays} stays.",
)
largest = attrition.loc[attrition.removed.idxmax()]
say(f"The cohort has {n_stays} stays of {n_patients} patients.")
if largest.removed:
    say(f'The step "{plain(largest.rule)}" removes the most.')
for step in attrition[attrition.note != ""].itertuples():
    say(f"> **{plain(step.rule)}.** {plain(step.note)}")
if chapter.private:
    say("""
        Counts under 5 are hidden, and a rule that removed so few is joined with its neighbour.
        Check your institution's rules before you share this page.
    """)

# %% tags=["hide-cell"]
flow = chapter.counts(attrition, "stays", "patients", "removed")
with pd.option_context("display.max_colwidth", None):
    display(flow)  # the chart as a table

# %% [markdown]
# Real exports hold surprises here.
# In the public MIMIC-IV demo, most admissions are recorded as emergency or observation visits and not as inpatient visits, so the default finds only a fifth of the stays.
# When that happens, a note under the chart names the visits that were left out, and the value of `visit_concepts` that admits them.
#
# The rows of every other table are accounted for in the same way.
# An event joins a stay by its patient and its time, since many exports leave the visit's id empty.
# The rows that are *re-timed* are the subject of the next chapter.

# %%
chapter.report(records)

# %% [markdown]
# ## Table 1
#
# Nearly every clinical paper begins with a table that describes its patients, so that a doctor can judge whether they resemble her own.
# We build one row for each stay.
# Age, sex, race and ethnicity are known on arrival; the other columns are outcomes (`icu` is intensive care), which are here to describe the cohort and are never a model's inputs.


# %%
def describe(records):
    stays, events = records.stays, records.events
    table = stays[["patient_id", "age", "sex", "race", "ethnicity", "died"]]
    for outcome in ("ventilation", "icu"):
        marked = events.stay_id[events.code.isin(records.outcomes[outcome])]
        table = table.assign(**{outcome: stays.stay_id.isin(marked)})
    days = (stays.discharged_at - stays.admitted_at) / DAY
    return table.assign(days=days)


# %% [markdown]
# If the cohort is `covid` or `srd`, and the hospital has both, we compare the two.
# Otherwise we compare the cohort's shorter stays with its longer ones.
# The tests below assume that rows are independent, so each patient appears once, with their first stay.

# %%
table = describe(records)
rival = {"covid": "srd", "srd": "covid"}.get(chapter.cohort)
if rival and len(stays) and len(chapter.read(rival).stays):
    other = describe(chapter.read(rival)).assign(group=rival)
    table = pd.concat([table.assign(group=chapter.cohort), other])
else:
    table = table.dropna(subset="days")
    longer = table.pop("days") > 5
    table["group"] = longer.map({False: "up to 5 days", True: "longer"})
table = table.drop_duplicates("patient_id").reset_index(drop=True)

# %% [markdown]
# Numbers are shown as a median with its quartiles, and compared by the Kruskal-Wallis rank test, because lengths of stay are far from bell-shaped.
# Categories are compared by the chi-squared test, or by Fisher's exact test if a two-by-two table is sparse.
# With thousands of patients a trivial difference has a tiny p-value, so read the last column first.
# It is the *standardised mean difference* (SMD), which does not grow with the number of patients:
#
# $$\text{SMD} = \frac{\bar x_2 - \bar x_1}{\sqrt{(s_1^2 + s_2^2)/2}},$$
#
# with $\bar x$ and $s$ the mean and standard deviation in each group.
# By convention, a size below 0.1 is negligible.


# %% tags=["hide-input"]
def can_show(column):
    """Whether a column varies, and gives away no small count."""
    known = table[column].notna()
    cells = pd.crosstab(
        known if column in numbers else table[column], table.group
    )
    small = chapter.private and cells.map(is_small).any(axis=None)
    in_both = table.group[known].nunique() == 2
    return table[column].nunique() > 1 and in_both and not small


numbers = [column for column in ("age", "days") if column in table]
wanted = [*numbers, "sex", "race", "ethnicity", "ventilation", "icu", "died"]
sizes = table.group.value_counts()
enough = len(sizes) == 2 and sizes.min() >= 10
shown = list(filter(can_show, wanted)) if enough else []

# %%
table_1 = pd.DataFrame()
if shown:
    table_1 = TableOne(
        table,
        columns=shown,
        categorical=[column for column in shown if column not in numbers],
        nonnormal=[column for column in shown if column in numbers],
        groupby="group",
        pval=True,
        smd=True,
        overall=False,
        missing=False,
    ).tableone.droplevel(0, axis=1)
    table_1["SMD"] = table_1.pop(table_1.filter(like="SMD").columns[0])

# %% tags=["remove-input"]
if shown:
    display(table_1)
    smd = (
        pd.to_numeric(table_1.SMD, errors="coerce").abs().groupby(level=0).max()
    )
    smd = smd.dropna().rename(lambda name: name.split(",")[0])
    apart = list(smd.sort_values(ascending=False).index[: (smd >= 0.1).sum()])
    say(
        f"The groups differ by an SMD of 0.1 or more in these rows, largest first ({chapter.origin}): {', '.join(apart)}."
        if apart
        else f"No row has an SMD of 0.1 or more ({chapter.origin})."
    )
    if apart and rival in sizes:
        say(
            "A model that learns from one of these cohorts has to carry over to a different kind of patient. Chapter 7 measures when that works."
        )
    if left_out := [column for column in wanted if column not in shown]:
        why = " or would show a count under 5" if chapter.private else ""
        say(f"Left out, because they do not vary{why}: {', '.join(left_out)}.")
else:
    say(
        "There are too few patients for a Table 1, which needs ten in each group."
    )

# %% [markdown]
# ## How this goes wrong
#
# In a new epidemic, results are wanted within weeks.
# At the time of the export many patients are still in hospital, and their length of stay is unknown.
# It is tempting to add one more rule: *only patients who have been discharged*.
#
# Suppose that patients arrive evenly over the $D$ days before the export.
# A stay of $\ell$ days has ended in time only if it began at least $\ell$ days earlier, which has probability $\max(0,\ 1 - \ell / D)$.
# Weighting our own finished stays by that shows what the tempting rule would have found.

# %%
lengths = describe(records).days.dropna()
apparent = pd.Series(dtype=float)
for study_days in (7, 14, 21, 28, 42, 56, 84):
    weight = (1 - lengths / study_days).clip(lower=0)
    if weight.sum() >= 5:
        apparent[study_days] = (weight * lengths).sum() / weight.sum()

# %% tags=["remove-input"]
if len(apparent) < 2:
    say("This cohort has too few finished stays to show the effect.")
else:
    true = lengths.mean()
    at = apparent.index[apparent.index >= 28][0]
    plots.show(
        plot_early_export(apparent, true),
        f"Leaving out the patients who are still in hospital ({chapter.origin}).",
        alt=f"The apparent mean stay goes from {apparent.iloc[0]:.1f} to "
        f"{apparent.iloc[-1]:.1f} days as the study grows longer. The mean of "
        f"all stays is {true:.1f} days.",
    )
    say(f"""
        The mean stay is {true:.1f} days.
        A study of {at} days that kept only the discharged would report {apparent[at]:.1f}, which is {1 - apparent[at] / true:.0%} too short, and a plan for beds would fall short by as much.
    """)

# %% [markdown]
# No number was wrong; the rule looked at the future, and long stays failed it more often.
# That is why the library keeps stays that are still open, and lets the next chapter use as much of them as is known.
# Ask of every rule: *could the ward have applied it at the moment of prediction?*
# The 24-hour rule passes, because our first prediction comes later than that.
# The `srd` rule does not, since a diagnosis made at discharge can meet it, so we use that cohort only to learn from.

# %% tags=["remove-input"]
chapter.output_dir.mkdir(parents=True, exist_ok=True)
# A spreadsheet would run a rule's name that begins like a formula.
flow["rule"] = flow.rule.str.replace(r"^\s*([=+@-])", r"'\1", regex=True)
flow.to_csv(chapter.output_dir / "attrition.csv", index=False)
table_1.to_csv(chapter.output_dir / "table_1.csv")

# %% [markdown]
# ## Summary
#
# - A patient's touching or overlapping visits are one stay. Events join it by patient and time.
# - A cohort is a list of rules, measured from the admission. Its attrition shows what each rule cost, and is the first thing to read on a new export.
# - Table 1 says whom a result is about. In a large cohort, the size of a difference matters more than its p-value.
# - A rule that depends on what happens later biases the cohort, even if every input is honest.
# - The chart and the table are saved in `output_dir`, as `attrition.csv` and `table_1.csv`.
#
# ## Exercises
#
# **1.** A colleague compares each visit only with the one just before it, without `cummax`.
# Add a visit on 8 April to our patient. How many stays do the two methods find?

# %% tags=["hide-cell"]
# The new visit starts after visit 3 has ended, but visit 2 is still running.
more = visits.copy()
more.loc[4] = 5, pd.Timestamp("2020-04-08"), pd.Timestamp("2020-04-09")
more = more.sort_values("start")
ends = {"ours": more.end.cummax(), "colleague's": more.end}
{who: int((~(more.start <= end.shift())).sum()) for who, end in ends.items()}

# %% [markdown]
# **2.** Define a cohort that accepts a positive test up to 30 days before admission.
# Which of our patient's stays does it hold?
# `eb.Cohort` and `eb.Criterion` are described in [Reading data](reading_data.md).

# %% tags=["hide-cell"]
# Both. A wider window finds more stays, and more that have another cause.
positive = eb.Criterion(
    [706163], "measurement", from_day=-30, to_day=0, values=[9191]
)
wider = eb.Cohort(min_age=18, include={"Positive test": positive})
eb.read_omop(folder.name, wider).stays.stay_id.tolist()

# %% [markdown]
# **3.** Swap the order of two rules in the flow chart. What changes, and what does not?
#
# <details><summary>Solution</summary>
#
# The cohort is the same, because a stay must pass every rule.
# The counts beside the arrows change: a stay that fails both rules is charged to whichever comes first.
# So a small count does not show that a rule is unimportant.
#
# </details>
#
# **4.** The `covid` rule misses a patient who is admitted with a cough and whose first test is taken three hours later.
# Would it be a leak to accept tests up to one day *after* admission?
#
# <details><summary>Solution</summary>
#
# Not if the first prediction is made at day 2, as ours is: by then the ward knows the result.
# It would be for a model that predicts on arrival.
# We keep the paper's rule so that our cohort is comparable with theirs; on your own records, try both.
#
# </details>
#
# ## Further reading
#
# - *The Book of OHDSI*, chapter "Defining Cohorts", builds cohorts on the same tables.
# - Pollard, Johnson, Raffa and Mark (2018), *tableone: An open source Python package for producing summary statistics for research papers*.
# - Agarwal and others (2022) define the `covid` and `srd` cohorts. The [bibliography](bibliography.md) has the full reference.
