# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How do I run this on my hospital, at its scale?
#
# You have an export from your hospital, and a ward that wants a list each morning: who will still be here in three days?
# This chapter goes from the one to the other, with no step left out.
# We
#
# - read the export, and see what was done to it;
# - define a cohort, audit the pipeline, and save a model;
# - score today's inpatients;
# - do the same from a database, and from a spreadsheet.
#
# The page uses the simulated hospital.
# To use yours, name its folder of OMOP tables:
#
# ```
# papermill book/12_your_data.ipynb out.ipynb -p source /data/omop
# ```
#
# With a `source`, every chapter shows aggregates only and hides counts under five, so the notebook can be passed on.
# The files in `output_dir` are another matter: predictions name patients, and must stay where the records do.

# %% tags=["parameters"]
profile = "book"  # quick, book or paper
seed = 0  # controls every random draw
output_dir = "results/12_your_data"  # where results are written
source = ""  # your OMOP export or database; empty simulates a hospital
schema = None  # the schema of the OMOP tables in a database
cohort = None  # a name or a YAML file; None: covid, or inpatient with a source
visit_concepts = None  # the visit concepts that count as a hospital stay
outcome = "stay"  # stay, ventilation, icu, mortality or one from your YAML file
lookahead_days = 3  # how far ahead to predict
now = None  # when the export was made; None takes the last admission
tongji = ""  # the Tongji spreadsheet; empty uses an invented one of its shape

# %%
from dataclasses import replace

import pandas as pd
from IPython.display import Markdown

import ehrbook as eb
from ehrbook.publish import HospitalChapter, interval, say
from ehrbook.publish.parameters import number, optional, text
from ehrbook.publish.privacy import count_text, counts_table

chapter = HospitalChapter(
    globals(),
    outcome=text,
    lookahead_days=number(0.25, 90),
    now=optional(text),
    tongji=text,
)

# %% [markdown]
# ## Read, and read the report
#
# `chapter.records()` is `eb.read_omop(source, cohort)`.
# It takes the files as your database or spreadsheet wrote them, and only ever reads them; [Reading data](reading_data.md) lists the forms.
# Where a file could mean two things, such as 01/02/2020, it stops and says so.
#
# Before any model, go through the report with someone who knows the export.
# It counts every row that was dropped, merged or given a later time.

# %%
records = chapter.records()
chapter.report(records)

# %% [markdown]
# Two things deserve a second look.
# If *no* rows are billing codes, the export may not mark them, and they would leak.
# If most rows of a table have only a date, models will see them up to a day late.
#
# ## Your own cohort and outcome
#
# A cohort is a few lines of YAML.
# Concepts include their descendants, so "pneumonia" covers its kinds.
# This one takes older adults with pneumonia around admission, and adds an outcome of its own.

# %%
definition = """
min_age: 65
include:
  Pneumonia around admission:
    concepts: [255848]
    family: condition
    from_day: -7
    to_day: 1
outcomes:
  intubation: [4013354]
"""
chapter.output_dir.mkdir(parents=True, exist_ok=True)
path = chapter.output_dir / "example_cohort.yaml"
path.write_text(definition)

older = chapter.read(str(path))
print(f"{chapter.count(len(older.stays))} stays")

# %% [markdown]
# Any chapter that reads records takes such a file: `-p cohort example_cohort.yaml`.
# `eb.Cohort` does the same in Python, and can also start from an OHDSI `cohort` table.
#
# ## One function, audited
#
# Write the whole pipeline as one function of the records and the split.
# The function that is audited is then the very one whose model you keep.
# We use boosted trees, which are quick and hard to beat; `eb.TransMED` goes in the same place.


# %%
def fit(records, split):
    samples = eb.make_samples(records, outcome, 2, lookahead_days)
    train, validation, test = samples.split(split)
    return eb.BoostedTrees(tries=1, seed=seed).fit(train, validation), test


def pipeline(records, split):
    model, test = fit(records, split)
    codes = model.modalities.vocabulary.codes
    return {"vocabulary": codes, "predictions": model.predict(test)}


# %%
split = eb.split_patients(records, seed)
parts = eb.make_samples(records, outcome, 2, lookahead_days).split(split)
enough = not eb.too_few_events(parts[0].index) and all(map(len, parts))
board = chapter.scoreboard(chapter.dataset)
run = {"task": parts[0].task.name, "model": "boosted trees"}
run["n_labels"] = parts[0].n_patients + parts[1].n_patients

if enough:
    audit = eb.audit_leaks(pipeline, records, split, max_moments=500)
    assert audit.passed, audit.findings
    model, test = fit(records, split)
    model.save(chapter.output_dir / "model")
board.add(model.predict(test) if enough else None, **run)
board.save()

# %% tags=["remove-input"]
if enough:
    say(f"""
        The audit rewrote the future at {chapter.count(audit.n_moments)} prediction times, and found no leak.
        The test AUROC is: {interval(board.estimate("boosted trees"))} ({chapter.origin}).
    """)
else:
    say("There are too few events to fit a model, so none was saved.")

# %% [markdown]
# The saved folder holds the vocabulary, the scalers, the task and the trees, as JSON and safetensors.
# Loading it runs no code, and a damaged file is refused.
#
# ## Today's inpatients
#
# Each morning, read the new export and load the model.
# `current_samples` gives the latest sample of everyone who is in hospital, with no label.
# The list goes to a file, and only its sum goes on the page.

# %%
if enough:
    saved = eb.load_model(chapter.output_dir / "model")
    moment = now or records.stays.admitted_at.max()
    today = saved.predict(eb.current_samples(records, saved.task, moment))
    today.drop(columns="label").to_parquet(chapter.output_dir / "today.parquet")

# %% tags=["remove-input"]
if enough:
    expected = (
        chapter.count(round(today.score.sum()))
        if len(today) >= 5
        else "too few to say"
    )
    say(f"""
        Patients who have been in hospital long enough to be scored: {chapter.count(len(today))}.
        Expected number with the label 1: {expected}.
    """)

# %% [markdown]
# Nothing in this book has been validated for clinical use.
# A list like this one belongs in a study, beside usual care, long before it guides any decision.
#
# ## When the data live in a database
#
# The cohort's SQL is written once, and runs in the engine that holds the tables.
# Only the cohort's rows come back.
#
# ```python
# # pip install ".[postgres]"
# eb.read_omop("postgresql://me@warehouse/omop", "covid", schema="cdm")
#
# # pip install ".[spark]"
# eb.read_omop(spark, "covid", schema="cdm")
# ```
#
# Papermill copies its parameters into the output notebook, so a password must never be one.
# Put it in `PGPASSWORD` or `~/.pgpass`.
# Your database's administrator can read the query first:

# %% tags=["hide-output"]
Markdown(f"```sql\n{eb.cohort_sql(path, 'postgres')}\n```")

# %% [markdown]
# ## When the data are a spreadsheet
#
# Many studies never see OMOP.
# Yan and others (2020) published the lab results of 375 patients with COVID-19 at Tongji Hospital, Wuhan, as one wide sheet (MIT licence, [github.com/HAIRLAB/Pre_Surv_COVID_19](https://github.com/HAIRLAB/Pre_Surv_COVID_19)).
# Download it and pass it as `tongji`.
# Without it we use a few invented rows with the same habits: the id is only on a patient's first row, each test is a column, and a row may lack a time or come after discharge.

# %%
invented = pd.DataFrame(
    {
        "PATIENT_ID": [1, None, None, 2, None],
        "RE_DATE": [
            "2020-02-01 09:00",
            "2020-02-02 09:00",
            None,
            "2020-02-03 14:00",
            "2020-02-09 08:00",
        ],
        "age": [70, 70, 70, 45, 45],
        "gender": [1, 1, 1, 2, 2],
        "Admission time": ["2020-02-01 08:00"] * 3 + ["2020-02-03 12:00"] * 2,
        "Discharge time": ["2020-02-05 10:00"] * 3 + ["2020-02-08 11:00"] * 2,
        "outcome": [1, 1, 1, 0, 0],
        "hemoglobin": [131, 120, 118, 140, 142],
        "creatinine": [95, None, None, 60, None],
    }
)
sheet = pd.read_excel(tongji) if tongji else invented

# %% [markdown]
# Every source ends as the same two tables.
# The first has a row for each stay, and holds only what was known at admission, apart from how the stay ended.
# The second has a row for each filled cell.

# %%
sheet["stay_id"] = sheet.pop("PATIENT_ID").ffill().astype(int)
of_stay = {
    "Admission time": "admitted_at",
    "Discharge time": "discharged_at",
    "outcome": "died",
    "age": "age",
    "gender": "gender",
}
stays = sheet.groupby("stay_id")[list(of_stay)].first().rename(columns=of_stay)

cells = sheet.drop(columns=list(of_stay)).rename(
    columns={"RE_DATE": "occurred_at"}
)
events = cells.melt(["stay_id", "occurred_at"], var_name="code").dropna(
    subset="value"
)
wuhan = eb.read_tables(stays.reset_index(), events.assign(family="measurement"))
counts_table(wuhan.report, ["rows"], private=bool(tongji))

# %% [markdown]
# The awkward rows are counted, as in any other source, and `wuhan` now works with every model in the book.
#
# ## How this goes wrong
#
# `read_tables` takes every extra column of the stays table as known at admission.
# It cannot know better, and neither can the audit.
# Here we leave in a column that a spreadsheet might well have, filled in at discharge.

# %%
days = (records.stays.discharged_at - records.stays.admitted_at).dt.days
careless = replace(records, stays=records.stays.assign(bed_days_billed=days))
if enough:
    model, test = fit(careless, split)
    auroc = eb.evaluate(model.predict(test), ["auroc"]).iloc[0]
    say(f"The test AUROC is now: {interval(auroc)}.")

# %% [markdown]
# For each column, ask *when it was filled in*.
# Name the safe ones with `features=[...]`, and outcomes with `labels=[...]`.
# A result that seems too good is a leak until shown otherwise.
#
# ## Summary
#
# - Read the report before fitting anything. It is where an export's habits show.
# - Keep the cohort in a YAML file and the pipeline in one function, and audit that function.
# - A saved model carries all that it needs to score tomorrow's export.
# - Any source becomes two tables. What goes into the stays table is your promise that it was known at admission.
#
# ## Exercises
#
# **1.** Make samples for the outcome that the YAML file defined, two days ahead. How many stays reach it?

# %% tags=["hide-cell"]
samples = eb.make_samples(older, "intubation", history=1, lookahead_days=2)
print(chapter.count(samples.index.query("label == 1").stay_id.nunique()))

# %% [markdown]
# **2.** Make one sample for each stay in the spreadsheet, at 24 hours, to predict death.

# %% tags=["hide-cell"]
first_day = eb.make_samples(wuhan, "mortality", history=1, first_only=True)
print(count_text(len(first_day), private=bool(tongji)), "samples")

# %% [markdown]
# **3.** The example cohort accepts pneumonia up to one day *after* admission. Why is that safe with two days of history, and what if it were a billing code?
#
# <details><summary>Solution</summary>
#
# The first prediction is at day 2, when a bedside diagnosis from day 1 is known, so the ward can tell who is in the cohort.
# A billing code is written after discharge.
# It is never an input, but a cohort that it selects is one that the ward cannot pick out in time, and the model may do worse on the patients whom the ward *does* pick.
#
# </details>
#
# ## Further reading
#
# - *The Book of OHDSI* explains the OMOP tables, and how cohorts are defined on them.
# - [Limits](limits.md) says what the results of this book do not show.
# - The [bibliography](bibliography.md) has full references.
