# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Do the scores agree with clinical risk factors?
#
# A doctor is shown a model that flags patients for ventilation.
# Before she trusts it, she checks it against what she knows: older patients do worse, and so do those with diabetes or heart disease.
# Does the model agree?
# And if it names a *combination* of illnesses as the most dangerous, should she believe it?
#
# In this chapter we
#
# - profile the scores by risk factor, sex and age, as the paper does;
# - rank triples of risk factors, and check the ranking against the simulator's truth;
# - see why a ranking by prevalence misleads.

# %% tags=["parameters"]
profile = "book"  # quick, book or paper
seed = 0  # controls every random draw
output_dir = "results/08_interpretation"  # where results are written
source = ""  # your OMOP export or database; empty simulates a hospital
schema = None  # the schema of the OMOP tables in a database
cohort = None  # a name or a YAML file; None: covid, or inpatient with a source
visit_concepts = None  # the visit concepts that count as a hospital stay
pretrain_cohort = (
    None  # the source cohort; None: srd, or inpatient with a source
)
pretrain_epochs = None  # passes over the source cohort; None suits the profile
mask_share = 0.4  # the share of a day's codes to hide; 0 hides one
lookahead_days = 7  # how far ahead to predict ventilation

# %%
from dataclasses import replace

import numpy as np
import pandas as pd
from IPython.display import display

import ehrbook as eb
from ehrbook import plots
from ehrbook.evaluation.profiles import profile as profile_of
from ehrbook.evaluation.profiles import triples
from ehrbook.plots.transfer import plot_profiles
from ehrbook.publish import TransferChapter, interval, quoted, say, show_source
from ehrbook.publish.parameters import number
from ehrbook.publish.privacy import hide_small_groups

chapter = TransferChapter(globals(), lookahead_days=number(0.25, 90))

# %% [markdown]
# ## One score for each patient
#
# We fit the model of chapter 6.
# Risk factors belong to patients and not to days, so each test patient gets the mean of their scores.
# Beside it we put the mean of their true risks, and whether any of their samples had the label 1.

# %%
transfer = chapter.transfer()
target, split = transfer.target, transfer.split
samples = eb.make_samples(target, "ventilation", 2, lookahead_days)
train, validation, test = parts = samples.split(split)

encoder = transfer.adapted_encoder(target.select(split.train))
model = eb.TransMED(encoder=encoder, tries=chapter.pick(1, 4, 4), seed=seed)
board = chapter.scoreboard(chapter.dataset)
model = chapter.score(board, "TransMED", model, parts)
board.save()


# %%
def by_patient(samples, model=None):
    """One row a patient, and beside it which risk factors their notes name."""
    truth = chapter.true_risk(samples)
    rows = samples.index.assign(
        score=model.predict(samples).score if model else np.nan,
        truth=np.nan if truth is None else truth.score,
    )
    patients = rows.groupby("patient_id").agg(
        **{"model": ("score", "mean"), "true risk": ("truth", "mean")},
        observed=("label", "max"),
    )
    noted = samples.risk_factor_events
    who = samples.index.patient_id.to_numpy()[noted["sample"]]
    factors = pd.crosstab(who, noted.code.astype(str).to_numpy()) > 0
    return patients, factors.reindex(patients.index, fill_value=False)


patients, factors = by_patient(test, model)
everyone, all_factors = by_patient(samples)

# %% tags=["remove-input"]
say(f"""
    The model's test AUROC is: {interval(board.estimate("TransMED"))} ({chapter.origin}).
    Of {chapter.count(len(patients))} test patients, {chapter.count(patients.observed.sum())} were ventilated.
    Keep that number in mind: every observed rate below is made from a part of it.
""")


def draw(table, columns, label, caption, alt):
    """A figure of groups, less those that could point to a person."""
    table = hide_small_groups(table) if chapter.private else table
    if table[columns].notna().any(axis=None):
        figure = plot_profiles(table, columns, label)
        plots.show(figure, f"{caption} ({chapter.origin}).", alt)
    else:
        say("There are too few events or risk factors for this figure.")


# %% [markdown]
# ## Who is ventilated?
#
# First the data alone, with no model, over the whole cohort.
# If a factor matters, it should be commoner among the ventilated than among everyone.
# In the paper's patients (quoted), diabetes, obesity and hypertension were each at 60 to 65% overall, and above 90% among the ventilated.

# %%
table = profile_of(everyone, all_factors)
table["everyone"] = table.patients / len(everyone)
table["the ventilated"] = table.events / everyone.observed.sum()

# %% tags=["remove-input"]
draw(
    table.assign(others=everyone.observed.sum() - table.events),
    ["everyone", "the ventilated"],
    "Patients with the risk factor (%)",
    "Prevalence of each risk factor",
    "For each risk factor, its share among all patients and among the ventilated.",
)

# %% [markdown]
# ## Profiles of the score
#
# Now the model.
# A *profile* is just a mean within each group.

# %% tags=["remove-input"]
show_source(profile_of)

# %%
groups = pd.concat([factors, ~factors.add_prefix("no ")], axis=1)
groups = groups[[f"{no}{name}" for name in factors for no in ("", "no ")]]
by_factor = profile_of(patients, groups)

# %% tags=["remove-input"]
MEANS = ["model", "observed", "true risk"]
draw(
    by_factor,
    MEANS,
    "Mean probability of ventilation, or share ventilated (%)",
    "Test patients with and without each risk factor",
    "For each risk factor and its absence, the mean score, the observed share "
    "and the mean true risk.",
)
pairs = [
    name for name in factors if {name, f"no {name}"} <= set(by_factor.index)
]
if model and pairs:
    raised = {
        column: sum(
            by_factor[column][name] > by_factor[column][f"no {name}"]
            for name in pairs
        )
        for column in ("model", "true risk")
    }
    also = (
        ""
        if chapter.private
        else f", and the true risk with {raised['true risk']}"
    )
    say(f"""
        The mean score is higher with {raised["model"]} of the {len(pairs)} factors than without{also}.
        The paper found the same for all six.
        Each square rests on a few events, so expect the observed shares to scatter.
    """)

# %% [markdown]
# The same by sex and age, with the paper's observed rates as crosses.

# %%
statics = test.statics.groupby(test.index.patient_id).first()
age = pd.cut(
    statics.age,
    [-1, 29, 64, 200],
    labels=["under 30", "30 to 64", "65 and over"],
)
groups = pd.concat([pd.get_dummies(statics.sex), pd.get_dummies(age)], axis=1)
by_person = profile_of(patients, groups)

# %% tags=["remove-input"]
draw(
    by_person.assign(quoted=quoted.VENTILATED.reindex(by_person.index)),
    [*MEANS, "quoted"],
    "Mean probability of ventilation, or share ventilated (%)",
    "Test patients by sex and age",
    "For each sex and age group, the mean score, the observed share, the mean "
    "true risk and the share quoted from the paper.",
)

# %% [markdown]
# ## Dangerous combinations
#
# Six factors make twenty triples.
# We keep those that at least ten test patients have, and rank them in several ways.
# Rank 1 is the most dangerous.
# The simulator's ranking uses the true risks of the whole cohort, so it is the nearest thing to a right answer.

# %%
found = profile_of(patients, triples(factors), at_least=10)
scores = pd.DataFrame(
    {
        "model": found.model,
        "observed rate": found.observed,
        "prevalence among the ventilated": found.events,
        "prevalence": found.patients,
        "true risk": profile_of(everyone, triples(all_factors))["true risk"],
    },
    found.index,
).dropna(axis=1, how="all")
ranks = scores.rank(ascending=False, method="min")

# %% tags=["remove-input"]
enough = (
    model is not None and len(ranks) >= 6 and not eb.too_few_events(test.index)
)
if enough:
    display(ranks.sort_values("model").head(8).astype(int))
    agreement = scores.corr("spearman")
    judge = "observed rate" if chapter.private else "true risk"
    top = {name: set(scores[name].nlargest(5).index) for name in scores}
    say(f"""
        Over {len(ranks)} triples, the model's ranking has a Spearman correlation of {agreement.model[judge]:.2f} with the ranking by {judge}, and they share {len(top["model"] & top[judge])} of their top five.
        {"" if chapter.private else f"The observed rates in the same test patients reach {agreement['observed rate'][judge]:.2f}."}
        Triples overlap heavily and each holds few events, so expect these figures to move with the seed.
    """)
else:
    say("There are too few events or triples for a ranking.")

# %% [markdown]
# ## How this goes wrong
#
# The paper checks its ranking against *prevalence among the ventilated*, and reports that the observed top five fall in the model's top nine.
# Bayes' rule shows what that measures:
#
# $$\Pr(\text{triple} \mid \text{ventilated}) \;\propto\; \Pr(\text{ventilated} \mid \text{triple}) \times \Pr(\text{triple}).$$
#
# The first factor is the risk that we want.
# The second is merely how common the triple is.
# To see how much it matters, shuffle the outcomes, so that no triple is riskier than another, and rank again.

# %%
rng = np.random.default_rng(seed)
groups, correlations = triples(all_factors), []
for _ in range(20 if enough else 0):
    shuffled = everyone.assign(observed=rng.permutation(everyone.observed))
    table = profile_of(shuffled, groups)
    correlations.append(table.events.corr(table.patients, method="spearman"))

# %% tags=["remove-input"]
if enough:
    say(f"""
        With outcomes that mean nothing, the ranking by prevalence among the ventilated still has a correlation of {np.mean(correlations):.2f} with plain prevalence.
        It would name the commonest illnesses as the most dangerous, time after time.
        To rank risk, divide by the size of the group.
    """)

# %% [markdown]
# ## Summary
#
# - A profile compares mean scores between groups. Agreement with clinical knowledge is a check on a model, and no proof of it.
# - Risk factors travel together and with age, so a profile shows association and not cause.
# - Rankings of small, overlapping groups are unsteady. Rank by rate, not by prevalence among the cases.
#
# ## Exercises
#
# **1.** Patients with a risk factor score higher. Is that because the model *reads* the flag? Remove all the flags from the test records, and see how far the scores move.

# %% tags=["hide-cell"]
# What is left of a profile comes from age, drugs and the course of the illness.
if model and test.n_patients >= 5:
    events = target.events.query("family != 'risk_factor'")
    blind = replace(test, records=replace(target, events=events))
    before, after = (model.predict(s).score.mean() for s in (test, blind))
    print(f"mean score {before:.3f} with the flags, {after:.3f} without")

# %% [markdown]
# **2.** How does the risk change with the *number* of risk factors?

# %% tags=["hide-cell"]
number_of = pd.get_dummies(all_factors.sum(axis=1))
table = profile_of(everyone, number_of)
table = hide_small_groups(table) if chapter.private else table
table[["observed", "true risk"]].dropna(axis=1, how="all")

# %% [markdown]
# **3.** A model gives patients on a certain drug a high risk of ventilation. Should the drug be stopped?
#
# <details><summary>Solution</summary>
#
# Nothing here says so.
# Doctors give drugs to the patients who worry them, so the drug is a *sign* of risk even if it lowers it.
# A model trained on records predicts what happens under today's care, and not what would happen if care changed.
#
# </details>
#
# ## Further reading
#
# - Agarwal and others (2022), Figures 4 to 6.
# - The [bibliography](bibliography.md) has full references.
