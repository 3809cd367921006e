# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What was known when?
#
# A patient has been in hospital for two days.
# The ward wants to know whether the bed will be free in three more, and whether the patient is about to need a ventilator, a machine that breathes for them.
# Whoever answers can use only what is in the record *now*.
#
# A research export does not look like that.
# It holds the whole stay, including entries that were written weeks later and stamped with an earlier time.
# A model that sees one of them looks excellent in a study and fails on the ward.
# In this chapter we
#
# - cut stays into *samples*, each a moment with its past and its answer;
# - read risk factors out of free-text notes;
# - measure how much a leak from the future flatters a model, and catch it with an audit.

# %% tags=["parameters"]
profile = "book"  # quick, book or paper
seed = 0  # controls every random draw
output_dir = "results/03_samples"  # where results are written
source = ""  # your OMOP export or database; empty simulates a hospital
schema = None  # the schema of the OMOP tables in a database
cohort = None  # a name or a YAML file; None: covid, or inpatient with a source
visit_concepts = None  # the visit concepts that count as a hospital stay
history = 2  # days that a sample sees
lookahead_days = [3, 7]  # how far ahead to predict

# %%
from dataclasses import replace

import pandas as pd

import ehrbook as eb
from ehrbook import plots
from ehrbook.plots.timeline import plot_sample
from ehrbook.publish import HospitalChapter, interval, say, show_source, verdict
from ehrbook.publish.parameters import number, several, whole
from ehrbook.samples import labels, windows

chapter = HospitalChapter(
    globals(), history=whole(1, 30), lookahead_days=several(number(0.25, 90))
)

# %% [markdown]
# ## Two clocks
#
# Every event has two times.
# `occurred_at` is its stamp: when it is said to have happened.
# `known_at` is when we can be sure that it was in the record.
# They differ in two common cases.
#
# - An entry has a date but no time. It may have been made at 23:59, so it is known only when that date ends.
# - A *billing code* is chosen by a clerk who reads the whole chart after discharge. Many exports stamp it with the time of admission. It is known at discharge.
#
# The readers of chapter 2 work out both times.
# Here we type a small stay by hand, so that we can check every step by eye.

# %%
admitted = pd.Timestamp("2020-03-01 12:00")
hour = pd.Timedelta(hours=1)
events = pd.DataFrame(
    [  # family, code, stamped and known (hours after admission), billed
        ("condition", "respiratory failure (bill)", 0, 156, True),
        ("condition", "pneumonia", 2, 2, False),
        ("drug", "antibiotic", 20, 20, False),
        ("procedure", "oxygen by mask", 40, 40, False),
        ("drug", "steroid (date only)", 36, 60, False),
        ("measurement", "blood gas", 70, 70, False),
        ("procedure", "ventilation", 105, 105, False),
    ],
    columns=["family", "code", "stamped", "known", "billed"],
).assign(stay_id=1, value=float("nan"))
events["occurred_at"] = admitted + events.stamped * hour
events["known_at"] = admitted + events.known * hour

# %%
stay = {"stay_id": 1, "patient_id": 1, "died": False, "admitted_at": admitted}
stays = pd.DataFrame([stay]).assign(discharged_at=admitted + 156 * hour)
example = eb.Records(stays, events, outcomes={"ventilation": {"ventilation"}})
samples = eb.make_samples(example, "stay", history=2, lookahead_days=3)

# %% [markdown]
# The figure shows the first prediction for this patient.
# Look at the two long grey lines: both begin before the prediction and end after it.

# %% tags=["remove-input"]
plots.show(
    plot_sample(samples, 0),
    "One sample from an invented stay. A grey line runs from an event's stamp "
    "to the moment it is known. Only the filled points are inputs.",
    alt="Seven events on a timeline of six and a half days. Three are known "
    "before the prediction at day 2. The bill and the steroid are stamped "
    "before it but known after it.",
)

# %% [markdown]
# ## What a sample sees
#
# We cut a stay into *windows* of $h$ hours, counted from admission at time $a$.
# Window $w$ covers $[a + wh,\ a + (w+1)h)$, and an event belongs to the window in which it became known.
# At the end $T$ of each window we make a prediction from the last $H$ windows, the *history*:
#
# $$\text{inputs}(T) = \{\, e : T - Hh \le \text{known\_at}(e) < T \,\}.$$
#
# The strict $<$ is the most important symbol in this book.
# Let us apply the formula by hand, with $h = 24$ and $H = 2$, and compare with the library.

# %%
T = admitted + 48 * hour
by_hand = events[(T - 48 * hour <= events.known_at) & (events.known_at < T)]

assert list(by_hand.code) == list(samples.inputs(0).code)
by_hand[["family", "code", "known_at"]]

# %% [markdown]
# The library does the same for millions of events at once, by giving each event its window number.
# No model in the book receives an event in any other way, apart from the risk factors below.

# %% tags=["remove-input"]
show_source(windows.window_of_events)

# %% [markdown]
# The set of codes in one window is called a *context*.
# Order and repeats within a window are thrown away: the minute at which a pharmacist confirmed a drug says little about the patient.
# A window in which nothing was recorded is an empty context, and it still counts.
#
# ## What a sample is asked
#
# With a look-ahead of $L$ days there are two questions.
#
# - **Stay:** is the patient still in hospital at $T + L$? Death also ends a stay, so the answer "no" is not always good news.
# - **Ventilation:** does it begin in $[T,\ T + L)$? Once it has begun the question is pointless, and there are no more samples.

# %%
ventilation = eb.make_samples(example, "ventilation", 2, lookahead_days=2)
samples.index.merge(
    ventilation.index,
    on=["stay_id", "patient_id", "predict_at"],
    how="left",
    suffixes=(": stay, 3 days", ": ventilation, 2 days"),
).convert_dtypes()

# %% [markdown]
# Check these against the figure: ventilation begins at day 4.4 and the patient leaves at day 6.5.
#
# Sometimes the record cannot answer.
# If a patient was still in hospital when the data were exported, we follow them to their last event and no further.
# A sample whose answer lies beyond it is *censored*, which the library's source writes as `nan`.
# Such samples are dropped and counted.

# %% tags=["remove-input"]
show_source(labels.stay_label, labels.onset_label)

# %% [markdown]
# Two more rules keep an outcome from slipping into its own inputs.
# Ventilation that has only a date is taken to begin at the *start* of that date, so that no input can follow it.
# And a bill cannot time anything: a stay whose only sign of ventilation is a billing code is left out of that task.
#
# ## Risk factors from notes
#
# Long-standing illnesses are often missing from the coded record, but the admitting doctor lists them in a note.
# TransMED reads six: coronary artery disease (`cad`), diabetes, high blood fats (`hyperlipidemia`), high blood pressure (`hypertension`), obesity and smoking.
# Searching for the word is not enough.
# It may be abbreviated, denied, about a relative, or part of another illness's name.

# %%
notes = [
    "PMH: HTN, T2DM. Smokes a pack a day.",
    "No history of diabetes or coronary artery disease.",
    "Family history: father had CAD.",
    "Known pulmonary hypertension. Obese.",
]
pd.Series(
    {note: sorted(eb.extract_risk_factors(note)) for note in notes}
).to_frame("found")

# %% [markdown]
# `read_omop` runs this on admission notes, and keeps a flag with the note's time but none of its text.
# Unlike a code, a flag does not drop out of the history: from the moment it is known it holds for the rest of the stay.

# %%
records = chapter.records()
flags = records.events.query("family == 'risk_factor'")

# %% tags=["remove-input"]
if chapter.private:
    say(
        f"In your cohort, notes name a risk factor in {chapter.count(flags.stay_id.nunique())} stays."
    )
else:
    truth = eb.load_truth(chapter.source).stays.set_index("stay_id")
    factors = sorted(set(flags.code))
    has = truth.loc[records.stays.stay_id, factors].stack()
    true, found = (
        set(has.index[has]),
        set(zip(flags.stay_id, flags.code, strict=True)),
    )
    hits = len(true & found)
    say(f"""
        The simulator knows each patient's true risk factors, so we can mark the result.
        Of {len(found):,} flags, {hits / len(found):.1%} are right, and they find {hits / len(true):.1%} of the true factors: an F1 of {2 * hits / (len(true) + len(found)):.3f} (synthetic).
        Simulated notes are tidier than real ones, so read that as an upper bound.
    """)

# %% [markdown]
# ## The whole cohort
#
# Each outcome with each look-ahead is a *task*.
# In the table, compare the number of samples with the number of patients who ever have the label 1.
# The second number decides how much can be learned, and how precisely a model can be judged.

# %%
tasks = [
    eb.make_samples(records, outcome, history, days)
    for outcome in ("stay", "ventilation")
    for days in lookahead_days
]

# %% tags=["remove-input"]
sizes = pd.DataFrame.from_dict(
    {
        task.task.name: {
            "samples": len(task),
            "patients": task.n_patients,
            "patients with label 1": task.index.query(
                "label == 1"
            ).patient_id.nunique(),
        }
        for task in tasks
    },
    orient="index",
)
chapter.counts(sizes, *sizes.columns)

# %% [markdown]
# Nothing is left out silently.
# This is the report of the last task.

# %%
chapter.counts(tasks[-1].report, "rows")

# %% [markdown]
# Samples of one patient overlap and resemble each other.
# If some trained a model and others tested it, the model could score by recognising the patient.
# So we split *patients*, before anything is fitted: 60% to train on, 20% to choose settings on (*validation*), and 20% to test on once.

# %%
split = eb.split_patients(records, seed)

# %% [markdown]
# ## How this goes wrong
#
# Suppose that we trust the stamps, as a plain join on `occurred_at` would.
# Bills stamped at admission then land in the first window, and tell the first sample how the stay will end.
# We plant exactly that mistake, and fit the same logistic regression with and without it.
# The score is the AUROC, which the next chapter explains: 0.5 is guessing and 1 is perfect.


# %%
def trust_the_stamps(records):
    events = records.events
    known_at = events.known_at.mask(events.billed, events.occurred_at)
    return replace(records, events=events.assign(known_at=known_at))


# %%
board = chapter.scoreboard(chapter.dataset)
versions = {"honest": records, "leaky": trust_the_stamps(records)}
days = lookahead_days[-1]
for name, version in versions.items():
    for outcome in ("stay", "ventilation"):
        first = eb.make_samples(
            version, outcome, history, days, first_only=True
        )
        chapter.score(board, name, eb.LogisticModel(), first.split(split))
board.save()
board.table()

# %% tags=["remove-input"]
gain = board.difference("leaky", "honest")
say(f"""
    These are the test AUROCs at each stay's first prediction ({chapter.origin}), with 95% intervals.
    Averaged over the tasks, the leak changes the AUROC by: {interval(gain, 3, signed=True)}.
    {verdict(gain, "None of that gain would exist on the ward, where the bill has not been written yet.", "Here the leak even hurts, so a modest score is no proof of honesty.", "In this run the difference cannot be told from chance, so a score cannot reveal whether there is a leak.")}
""")

# %% [markdown]
# ## The leak audit
#
# Reading code is a poor way to find leaks, and a score does not announce them.
# An experiment does better: *change the future, and see whether the past moves.*
# `audit_leaks` gives each test sample two twins with the same past and different futures, and requires the same inputs and predictions for all three.
# It then rewrites test and validation patients, and requires that nothing fitted changes.
#
# The audit takes any function from records and a split to named tables.
# This one has two planted leaks. Can you spot them before you read the findings?


# %%
def careless(records, split):
    samples = eb.make_samples(trust_the_stamps(records), history=history)
    per_window = samples.windows.events.window.value_counts()
    counts = per_window.reindex(samples.seen.ravel(), fill_value=0)
    n_events = counts.to_numpy().reshape(samples.seen.shape).sum(1)
    age = samples.statics.age - samples.statics.age.mean()
    return {"inputs": samples.index.assign(n_events=n_events, age=age)}


eb.audit_leaks(careless, records, split, max_moments=300).findings.drop(
    columns="share"
)

# %% [markdown]
# The count of events includes bills, and age is centred on the mean of *all* patients.
# The second leak is small, but it is the same mistake as choosing features or building a vocabulary on everyone.
# Now the book's own pipeline, from samples to predictions:


# %%
def careful(records, split):
    parts = eb.make_samples(records, history=history).split(split)
    model = eb.LogisticModel(penalties=[300]).fit(*parts[:2])
    codes = model.modalities.vocabulary.codes
    return {"vocabulary": codes, "predictions": model.predict(parts[2])}


train, validation, test = eb.make_samples(records, history=history).split(split)
if eb.too_few_events(train.index) or not len(validation) or not len(test):
    say("There are too few events to fit a model, and so nothing to audit.")
else:
    audit = eb.audit_leaks(careful, records, split, max_moments=300)
    assert audit.passed, audit.findings
    say(f"No leak found at {chapter.count(audit.n_moments)} prediction times.")

# %% [markdown]
# The audit can only test the pipeline against the records' own clocks.
# If an export labels a billing code as a bedside diagnosis, no test on that export can know.
#
# ## Summary
#
# - A prediction at time $T$ may use only events with `known_at` before $T$. Dates without times and billing codes are known later than they are stamped.
# - A sample is a moment, the last few windows and a label. If the record cannot give the label, the sample is dropped and counted.
# - Split by patient first. Validation and test patients take no part in anything that is fitted.
# - A leak shows up as a change in the past when the future is rewritten, and that can be tested.
#
# ## Exercises
#
# **1.** In the invented stay, which events does the *second* sample see? Decide from the figure, then check.

# %% tags=["hide-cell"]
# Days 1 to 3: the first day's events have left, and the steroid has arrived.
samples.inputs(1).code.tolist()

# %% [markdown]
# **2.** Remove the discharge time, as if the patient were still in hospital at the export. How many samples keep a label for the three-day stay task?

# %% tags=["hide-cell"]
# The last event is at day 4.4, and the first label needs day 5. None does.
still_in = replace(example, stays=example.stays.assign(discharged_at=pd.NaT))
eb.make_samples(still_in, "stay", history=2, lookahead_days=3).report

# %% [markdown]
# **3.** A colleague keeps only stays of at least five days, "so that every patient has enough data". No feature uses the future. Is this a leak?
#
# <details><summary>Solution</summary>
#
# Yes. On day 2 nobody knows who will stay five days, so the model is tested on a group that cannot be picked out on the ward.
# Every first sample then has the label 1 for the three-day stay task.
# The audit reports it as a change in a step's rows: the twin who goes home early has no sample.
#
# </details>
#
# ## Further reading
#
# - Kaufman, Rosset, Perlich and Stitelman (2012), *Leakage in data mining: formulation, detection, and avoidance*.
# - Chapman and others (2001), *A simple algorithm for identifying negated findings and diseases in discharge summaries*, the origin of rule-based negation.
# - The [bibliography](bibliography.md) has full references.
