# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What does a hospital record, and what is true underneath?
#
# A patient arrives with COVID-19, short of breath.
# Will their lungs fail?
# Nobody can look inside and see.
# The staff measure, prescribe and write things down, and that trail, the *electronic health record*, is all that a model will ever get.
#
# The records behind this book's two papers are private, so we build a hospital of our own.
# That has one advantage over any real one: we know what was going on inside each patient, and so how well *any* model could possibly do.
# In this chapter we
#
# - follow one patient from a hidden state to the record that it leaves;
# - compute a true risk, first by hand and then for everyone;
# - check the hospital against the published one, and see where it is dirty on purpose.
#
# The hospital's patients are invented, and no result on them says anything about real ones.

# %% tags=["parameters"]
profile = "book"  # quick, book or paper
seed = 0  # controls every random draw
output_dir = "results/01_synthetic_ehr"  # where results are written
physionet = ""  # a folder of PhysioNet 2012, to remake the last comparison

# %%
import textwrap

import numpy as np
import pandas as pd
from IPython.display import display
from scipy.linalg import expm

import ehrbook as eb
from ehrbook import plots
from ehrbook.plots import synthetic
from ehrbook.publish import Chapter, interval, recorded, say, show_source
from ehrbook.publish.hospital import simulated_hospital
from ehrbook.publish.parameters import text
from ehrbook.simulate import TABLE_1, engine, table_1
from ehrbook.simulate.realism import compare_with_physionet

chapter = Chapter(globals(), physionet=text)

# %% [markdown]
# ## A hospital in tables
#
# `eb.simulate_hospital(folder, seed, scale)` writes a folder of tables.
# The helper below calls it once and keeps the result for the other chapters.
#
# The tables follow the *OMOP common data model*, a layout that many hospitals export their records to.
# There is one table for people, one for their visits, and one for each *family* of events: conditions (diagnoses), procedures, drugs and measurements.

# %%
folder = simulated_hospital(chapter)
columns = ["person_id", "measurement_concept_id", "measurement_datetime"]
columns += ["value_as_number", "unit_concept_id"]
labs = pd.read_parquet(folder / "measurement.parquet", columns=columns)
first = labs.dropna().head(3).convert_dtypes()
first.rename(columns=lambda name: name.removeprefix("measurement_"))

# %% [markdown]
# A row says who, what and when, and the *what* is a number: a *concept*, or code, whose name is in another table.
# `read_omop`, the subject of the next chapter, joins it all up for a *cohort*, the group of stays that we study.
# We have two: adults with COVID-19, and the older *severe respiratory diseases* (`srd`), which are influenza, pneumonia and acute respiratory distress syndrome.
#
# The truth is kept in files of its own, which no reader of records opens.

# %%
covid = eb.read_omop(folder, cohort="covid")
srd = eb.read_omop(folder, cohort="srd")
truth = eb.load_truth(folder)

# %% [markdown]
# ## One patient
#
# We choose a survivor who stayed about sixteen days, and on about the fourth needed a *ventilator*, a machine that breathes for the patient.

# %%
stays = covid.stays.set_index("stay_id").dropna()
days = (stays.discharged_at - stays.admitted_at) / pd.Timedelta(days=1)
onset = truth.states.query("ventilated == 1").groupby("stay_id").since.min()
onset_day = (onset - stays.admitted_at) / pd.Timedelta(days=1)
distance = (days - 16).abs() + 2 * (onset_day - 4).abs()
stay_id = distance[stays.index[~stays.died]].idxmin()

# %% [markdown]
# On arrival a doctor wrote this note.
# It gives the complaint, the patient's old illnesses, their family's, their habits and what the doctor found.
# Notes are full of shorthand, such as `SOB` for shortness of breath, `HTN` for high blood pressure and `DM` for diabetes; chapter 3 teaches a program to read it.

# %%
notes = pd.read_parquet(folder / "note.parquet")
own = notes[notes.person_id == stays.patient_id[stay_id]]
for line in own.sort_values("note_datetime").note_text.iloc[-1].splitlines():
    print(textwrap.fill(line, 78, subsequent_indent="  "))

# %% [markdown]
# The figure shows the rest of the stay twice.
# At the top is the *hidden state*: whether the disease is still advancing, and a level for each organ system, from 0 (well) upwards.
# Below is part of the record.
# *Oxygen saturation* says how much oxygen the blood carries, and *C-reactive protein* rises with inflammation.
# Find the moment at which the lungs fail, and then look straight down.

# %% tags=["remove-input"]
plots.show(
    synthetic.plot_patient(covid, truth.states, stay_id),
    "One synthetic stay. The hidden state (top) drives the measurements "
    "(middle) and the codes (bottom), of which a selection is shown.",
    alt="A timeline of one stay. Six bands show the hidden state worsening "
    "and recovering. Beneath them are two measurements and rows of dots for "
    "diagnoses, procedures and drugs.",
)

# %% tags=["remove-input"]
own_events = covid.events[covid.events.stay_id == stay_id]
say(f"""
    This stay lasted {days[stay_id]:.0f} days and left {len(own_events):,} events with {own_events.code.nunique()} different codes.
    None of them *is* the state.
    Values are noisy, they exist only when someone asked for them, and many codes belong to old problems that have nothing to do with the lungs.
    Yet the treatments follow the state, so what the staff did is often the best evidence of how the patient was.
""")

# %% [markdown]
# ## The hidden state, by hand
#
# The simulator is a *Markov chain in continuous time*.
# The patient is in one state, and each possible move out of it has a *rate*: at 0.5 a day, the move takes two days on average.
# The moves race each other, the first to finish happens, and a new race begins.
#
# Here is a hospital with four states.
# Row $i$ and column $j$ hold the rate $q_{ij}$ of moving from $i$ to $j$.

# %%
names = ["mild", "severe", "home", "ventilated"]
rates = pd.DataFrame(0.0, index=names, columns=names)
rates.loc["mild", ["severe", "home"]] = 0.1, 0.3
rates.loc["severe", ["mild", "ventilated"]] = 0.3, 0.2
rates

# %% [markdown]
# To play out a patient's future, draw a waiting time for every move and take the shortest.

# %%
moves = {name: dict(row[row > 0]) for name, row in rates.iterrows()}


def state_after(days, state, rng):
    while moves[state]:
        waits = {to: rng.exponential(1 / q) for to, q in moves[state].items()}
        winner = min(waits, key=waits.get)
        if waits[winner] > days:
            break
        state, days = winner, days - waits[winner]
    return state


# %% [markdown]
# How likely is a severely ill patient to be ventilated within three days?
# We can play out many futures and count.
# Or we can add up all futures at once.
# Put minus each row's total on the diagonal to get a matrix $Q$; then the chance of being in state $j$ after $t$ days is an entry of a matrix exponential,
#
# $$P(j \text{ at time } t \mid i \text{ now}) = \left[e^{Qt}\right]_{ij}.$$

# %%
rng = np.random.default_rng(seed)
futures = [state_after(3, "severe", rng) for _ in range(20_000)]
counted = pd.Series(futures).value_counts(normalize=True)

Q = rates - np.diag(rates.sum(axis=1))
exact = pd.Series(expm(3 * Q.to_numpy())[names.index("severe")], names)
assert (counted - exact).abs().max() < 0.02
pd.DataFrame({"counted": counted, "exact": exact}).loc[names]

# %% [markdown]
# The last row is a *true risk*: no estimate from data, but a fact about the process.
# It is not 0 or 1, because the future has not been drawn yet.
# A model that knew the state exactly would still be unsure of the outcome.

# %% tags=["remove-input"]
say(f"""
    The real simulator is the same thing with {engine.N_STATES:,} states, and the function below is all of its physiology.
    `s` holds the state, and `d` the few numbers in which one disease differs from another.
    `frailty` is fixed for a stay; it comes from age, sex, long-standing illnesses and luck.
""")
show_source(engine.moves)

# %% [markdown]
# The record is drawn afterwards.
# Staff look at the patient each morning, and more often when things go badly, and each look gives codes and values with chances that depend on the state.
#
# ## The true risk is the ceiling
#
# We now ask two questions of every patient on every day from the second on: will they still be in hospital in three days, and will ventilation begin by then?
# Each such moment is a *sample*; chapter 3 gives the details.
# `truth.risk` answers from the hidden state at that moment.

# %%
tasks = {
    outcome: eb.make_samples(covid, outcome, history=2, lookahead_days=3)
    for outcome in ("stay", "ventilation")
}
true_risks = {o: s.index.assign(score=truth.risk(s)) for o, s in tasks.items()}

# %% [markdown]
# A true risk must be *calibrated*: of the samples with a risk of 30%, about 30% have the outcome.
# The points should lie on the diagonal, up to chance.

# %% tags=["remove-input"]
plots.show(
    synthetic.plot_true_calibration(true_risks),
    "The true risk against what happened, in equal groups of samples "
    "(synthetic).",
    alt="Two panels, for stay and ventilation, in which the share of samples "
    "with the outcome rises with the true risk along the diagonal.",
)

# %% [markdown]
# No model that reads the record can beat this risk on average, since the record holds nothing about the future that the state does not.
# So it is the *ceiling* in this book's figures.
# Here it is beside a logistic regression, scored on patients that the regression has not seen.
# The score is the AUROC of chapter 4: 0.5 is guessing and 1 is perfect.

# %%
board = chapter.scoreboard("synthetic_covid")
split = eb.split_patients(covid, seed)
for samples in tasks.values():
    train, validation, test = parts = samples.split(split)
    chapter.score(board, "logistic regression", eb.LogisticModel(), parts)
    ceiling = test.index.assign(score=truth.risk(test))
    n_labels = train.n_patients + validation.n_patients
    board.add(ceiling, samples.task.name, "true risk", n_labels)
board.save()
board.table()

# %% tags=["remove-input"]
gap = board.difference("true risk", "logistic regression", task="stay_3d")
say(f"""
    For the stay, the gap between the two, with its 95% interval, is {interval(gap)} on these synthetic patients.
    Better models can close only part of it, because the record does not reveal the state exactly.
    The distance from the ceiling to 1 is chance, and nothing closes that.
    A model that clearly beats the ceiling has seen the future.
""")

# %% [markdown]
# ## Is it like the real hospital?
#
# The TransMED paper describes its two cohorts, from Stanford Hospital, in its Table 1.
# We fitted the simulator to that table.
# Then we set its difficulty so that logistic regression scores about as it does in the paper on the stay task, and fixed every number before comparing any other model.
# Ventilation was not matched: it is easier to predict here than it was there.
#
# Sizes, dates and demographics are dealt out to match.
# Stay lengths, outcomes and codes come out of the chain, so they vary with the seed.

# %%
ours = table_1(covid, srd)

# %% tags=["remove-input"]
share = len(covid.stays) / TABLE_1.covid["size", "stays"]
if share < 1:
    say(
        f"This run has {share:.0%} of the paper's patients, so expect smaller counts."
    )
both = pd.concat({"synthetic": ours, "paper, quoted": TABLE_1}, axis=1)
both = both.swaplevel(axis=1)[["covid", "srd"]].rename_axis([None, None])
with pd.option_context("display.max_rows", None):
    display(both.map(lambda x: "" if np.isnan(x) else f"{round(x, 1):,g}"))

# %% [markdown]
# "Codes in both" are those that the two cohorts share.
# The risk factors are the ones found in the notes; the paper gives them in a figure, as 60 to 65% where we show 62.5.
#
# Copying a table this closely shows where it disagrees with itself.

# %% tags=["remove-input"]
paper = TABLE_1.fillna(0).astype(int)
worst = truth.states.groupby("stay_id")[["ventilated", "icu"]].max()
worst = worst.loc[covid.stays.stay_id].query("ventilated == 1")
flags = truth.stays.set_index("stay_id").loc[worst.index]
say(f"""
    - It has {paper.covid["outcome", "ventilated"]} COVID-19 patients ventilated but only {paper.covid["outcome", "ICU"]} in intensive care (ICU), where ventilators normally are. We copy both counts, so {1 - worst.icu.mean():.0%} of our ventilated patients are never in the ICU. The paper's own breakdown by age adds up to 102 ventilated.
    - The older cohort's ages add up to its {paper.srd["size", "stays"]:,} stays, but its sexes and races to its {paper.srd["size", "patients"]:,} patients. We count each the same way, and take the outcomes to be counts of stays.
    - No rule ends the older cohort, yet it has no admission from October 2020 on: a winter without pneumonia. Ours dries up at the same time.
    - The COVID-19 cohort is "over 18", while its youngest age group begins at 18. We admit from the 18th birthday.
    - The paper finds diabetes, obesity and high blood pressure each in over 90% of the ventilated. We have {flags.diabetes.mean():.0%}, {flags.obesity.mean():.0%} and {flags.hypertension.mean():.0%}. At 90% each would multiply the risk about five times, which does not fit the paper's finding that these flags add little to a model.
""")

# %% [markdown]
# The counts of codes deserve a picture.
# As in a real hospital, one idea has many codes: a drug has one for each strength, form and box.
# Both axes are logarithmic, so the long flat steps on the right are most of the vocabulary.

# %% tags=["remove-input"]
plots.show(
    synthetic.plot_long_tail(covid),
    "How many COVID-19 stays have each code (synthetic).",
    alt="Four curves, one for each family, fall from codes that nearly every "
    "stay has to many codes that only one stay has.",
)
stays_with = covid.events.groupby("code").stay_id.nunique()
say(f"""
    Of {len(stays_with):,} codes, {(stays_with < 5).mean():.0%} occur in fewer than five stays.
    Labelled patients alone cannot teach a model what those mean, which is why we shall borrow from the older diseases.
""")

# %% [markdown]
# ## A dial for transfer
#
# Borrowing helps only if codes mean the same in both cohorts, and here we can turn that off.
# `relatedness` is the share of codes that keep their meaning.
# The others are dealt out at random among the older stays: each is as common as before, but no longer says anything about its patient.
# The COVID-19 records do not change at all.
#
# To see it, take two codes $a$ and $b$ and ask how much more often than by chance they fall on the same day of a stay.
# That is their *lift*, $P(a, b) / (P(a) P(b))$.


# %%
def log_lifts(records, codes):
    events = records.events[records.events.code.isin(codes)]
    day = events.known_at.dt.floor("D")
    counts = events.groupby(["stay_id", day, "code"]).size().unstack()
    seen = counts.reindex(columns=codes).notna().to_numpy(float)  # [day, code]
    by_chance = np.outer(seen.sum(0), seen.sum(0)) / len(seen)
    lift = (seen.T @ seen + 1) / (by_chance + 1)
    return np.log(lift[np.triu_indices(len(codes), 1)])


# %%
scale = chapter.pick(0.03, 0.4, 1.0)  # a smaller hospital is enough to see it
scrambled = simulated_hospital(chapter, relatedness=0, scale=scale)
unrelated = eb.read_omop(scrambled, cohort="srd")

used = covid.events.query("family == 'procedure'").code.value_counts().index
used = used[used.isin(srd.events.code.unique())]
codes = used[~used.isin(covid.outcomes["ventilation"])][:40].tolist()
target = log_lifts(covid, codes)
sources = {
    "relatedness = 1": log_lifts(srd, codes),
    "relatedness = 0": log_lifts(unrelated, codes),
}

# %% tags=["remove-input"]
plots.show(
    synthetic.plot_lifts(target, sources),
    "Each point is a pair of common procedures (synthetic). Pairs above zero "
    "go together, and pairs below zero avoid each other.",
    alt="On the left the points follow the diagonal. On the right they form "
    "a flat band.",
)
related, not_related = (np.corrcoef(target, s)[0, 1] for s in sources.values())
say(f"""
    The correlation between the cohorts is {related:.2f} at the default of 1, and {not_related:z.2f} at 0.
    Even at 1 the diseases are not the same: they run different courses, and have treatments and codes of their own.
    Chapter 7 turns this dial to see when transfer stops helping.
""")

# %% [markdown]
# ## How this goes wrong
#
# A clean simulation would teach habits that fail on the first real export, so ours is dirty in six common ways.
# Each is a keyword of `simulate_hospital`, from 0 to 1.
#
# | Dial | What it does to the tables |
# |---|---|
# | `billing_at_admission` | Diagnoses coded for the bill, after discharge, carry the time of admission |
# | `date_only` | An event has a date but no time |
# | `missing_visit_ids` | An event does not say which visit it belongs to |
# | `unmapped_codes` | A local code was never translated, and is written as concept 0 |
# | `mixed_units` | Before 2020, some stays have four measurements in other units |
# | `open_stays` | A patient is still in hospital when the tables are exported |
#
# Here is what one of them does to an innocent question.
# *Creatinine* is a waste product that builds up in the blood when the kidneys fail.
# Did the patients of the pandemic have better kidneys than those before?

# %%
creatinine = labs.query("measurement_concept_id == 3016723").dropna()
era = creatinine.measurement_datetime.dt.year.ge(2020).rename("2020 or later")
careless = creatinine.groupby(era).value_as_number.mean()

in_micromoles = creatinine.unit_concept_id == 8749
in_mg_dl = creatinine.value_as_number / np.where(in_micromoles, 88.4, 1)
careful = in_mg_dl.groupby(era).mean()
pd.DataFrame({"mean as written": careless, "mean in mg/dL": careful})

# %% tags=["remove-input"]
say(f"""
    As written, the older mean is {careless[False] / careless[True]:.0f} times the newer one.
    In one unit it is {careful[False] / careful[True]:.1f} times.
    Nothing raised an error, and a model trained on the older years would have learned the wrong scale.
""")

# %% [markdown]
# ## Two more populations
#
# The book's second method links each patient to similar ones, and its paper uses two other kinds of data.
# The *intensive care unit* runs on the same chain, but is charted hour by hour: 56 measurements and 16 treatments.
# Its question is whether a stay will last over three days.
# The *memory clinic* has one visit for each patient, twelve features and three diagnoses: normal (0), mild impairment (1) and Alzheimer's disease (2).
# Both come as records in memory, and `eb.icu_truth` and `eb.memory_clinic_truth` give their true risks.

# %%
clinic = eb.simulate_memory_clinic(seed)
features = clinic.stays.set_index("stay_id")[["age", "mmse", "hippocampus"]]
features.groupby(clinic.labels.diagnosis).mean().round(1)

# %% [markdown]
# `mmse` is a memory test out of 30, and the hippocampus, in cubic millimetres, is a part of the brain that shrinks as the disease advances.
#
# For the ICU there are open real records to compare with: those of the PhysioNet challenge of 2012.
# We adjusted the simulator on its set a, and compare the first 24 hours with its set b.


# %%
def compare():
    real = eb.read_physionet2012(physionet, sets="b")
    return compare_with_physionet(eb.simulate_icu(seed), real).reset_index()


# %% tags=["remove-input"]
comparison = recorded(
    chapter,
    "icu_realism",
    compare,
    rerun=bool(physionet),
    seeds=[seed],
    command="papermill book/01_synthetic_ehr.ipynb out.ipynb -p physionet DIR",
).set_index(["statistic", "measurement"])
plots.show(
    synthetic.plot_realism(comparison),
    "The synthetic ICU against real stays. On the left each point is a "
    "measurement, and on the right a pair of them. The worst match is ringed.",
    alt="Two scatter plots of synthetic against real figures. Most points lie "
    "near the diagonal.",
)


# %% tags=["remove-input"]
def furthest(statistic, n, form):
    rows = comparison.loc[statistic]
    rows = rows.loc[(rows.synthetic - rows.real).abs().nlargest(n).index]
    return "; ".join(
        f"{name.replace('ph ', 'pH ')}, {row.synthetic:{form}} against {row.real:{form}}"
        for name, row in rows.iterrows()
    )


pairs = comparison.loc["correlation"]
say(f"""
    Over {len(pairs)} pairs of measurements, the correlations differ by {(pairs.synthetic - pairs.real).abs().mean():.2f} on average.
    These are the largest differences, synthetic against real.

    - **Share of stays with any value:** {furthest("share of stays measured", 2, ".0%")}.
    - **Correlations:** {furthest("correlation", 3, "+.2f")}.

    Here `fio2` is the share of oxygen that a patient is given to breathe, `po2` and `pco2` are the blood's oxygen and carbon dioxide, and pH is its acidity.
    The simulator lacks the body's feedback loops, such as breathing faster to rid the blood of acid.
    A method that depends on fine physiology must be tried on real patients, as in chapter 11.
""")

# %% [markdown]
# ## Summary
#
# - A record is the trail of what staff measured and did. The patient's state is hidden behind it.
# - Our hidden state is a Markov chain, so the true risk of an outcome can be computed exactly. It is the ceiling for every model, and it is below perfection.
# - The hospital matches a published table and has the usual dirt. It can show that a method works or fails for a known reason, but not that it works on real patients.
# - `relatedness` sets how much the older diseases have to teach about the new one.
#
# ## Exercises
#
# **1.** In the four-state hospital, a new drug doubles the rate from severe to mild. Does it halve the three-day risk of ventilation? Guess, then compute.

# %% tags=["hide-cell"]
# No: ventilation can still win the race in the first hours.
treated = rates.copy()
treated.loc["severe", "mild"] *= 2
Q_treated = (treated - np.diag(treated.sum(axis=1))).to_numpy()
print(f"{exact.ventilated:.2f} falls to {expm(3 * Q_treated)[1, 3]:.2f}")

# %% [markdown]
# **2.** Print our patient's true risk of ventilation on each day before it began. Was it ever close to certain?

# %% tags=["hide-cell"]
# Compare each rise with the hidden lungs in the first figure.
daily = eb.make_samples(covid, "ventilation", history=1, lookahead_days=3)
daily.index.assign(risk=truth.risk(daily)).query("stay_id == @stay_id")

# %% [markdown]
# **3.** How does the ceiling for ventilation change as the look-ahead grows from one day to fourteen, and why?

# %% tags=["hide-cell"]
# The further ahead, the more moves lie between today's state and the outcome.
from sklearn.metrics import roc_auc_score

for lookahead in (1, 3, 7, 14):
    samples = eb.make_samples(covid, "ventilation", 2, lookahead)
    auroc = roc_auc_score(samples.labels, truth.risk(samples))
    print(f"{lookahead:2} days: {auroc:.2f}")

# %% [markdown]
# **4.** In these records, patients who are given high-flow oxygen go on to be ventilated far more often than those who are not. Does the oxygen harm them?
#
# <details><summary>Solution</summary>
#
# Oxygen does not appear in `moves`, so here it does nothing at all.
# It is given to patients whose lungs are already failing, and those are the ones who go on to need a ventilator.
# This is *confounding by indication*: a treatment can be a good predictor of an outcome without being its cause.
#
# </details>
#
# ## Further reading
#
# - Agarwal and others (2022), *Preparing for the next pandemic via transfer learning from existing diseases with hierarchical multi-modal BERT*, whose Table 1 we quote.
# - Pellegrini, Kazi and Navab (2022), *Unsupervised pre-training on patient population graphs for patient-level predictions*, for the ICU and the memory clinic.
# - Silva and others (2012), *Predicting in-hospital mortality of ICU patients: the PhysioNet/Computing in Cardiology Challenge 2012*, the source of the real stays.
# - *The Book of OHDSI* explains the OMOP tables and vocabularies.
# - The [bibliography](bibliography.md) has full references.
