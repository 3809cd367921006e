# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How good is simple, and how do we measure it?
#
# A bed manager is offered a model that predicts who will still be in hospital in three days.
# She has three questions.
# Does it put the right patients at the top of the list?
# When it says 70%, does that happen seven times in ten?
# And is it better than something simpler?
#
# This chapter builds the simple models that every later one has to beat, and the measures that answer her.
# We
#
# - fit logistic regression and boosted trees;
# - compute the AUROC by hand, and give it an honest interval;
# - check probabilities, decisions and subgroups.

# %% tags=["parameters"]
profile = "book"  # quick, book or paper
seed = 0  # controls every random draw
output_dir = "results/04_baselines"  # where results are written
source = ""  # your OMOP export or database; empty simulates a hospital
schema = None  # the schema of the OMOP tables in a database
cohort = None  # a name or a YAML file; None: covid, or inpatient with a source
visit_concepts = None  # the visit concepts that count as a hospital stay
outcome = "stay"  # stay, ventilation, icu, mortality or one from your YAML file
history = 2  # days that a sample sees
lookahead_days = 3  # how far ahead to predict

# %%
import numpy as np
import pandas as pd
from IPython.display import display
from sklearn.metrics import roc_auc_score

import ehrbook as eb
from ehrbook import plots
from ehrbook.baselines import flat_features
from ehrbook.evaluation import metrics
from ehrbook.plots.scores import plot_calibration
from ehrbook.publish import HospitalChapter, interval, say, show_source, verdict
from ehrbook.publish.parameters import number, text, whole

chapter = HospitalChapter(
    globals(),
    outcome=text,
    history=whole(1, 30),
    lookahead_days=number(0.25, 90),
)

# %% [markdown]
# ## Two simple models
#
# Both models want one flat row of numbers for each sample.
# The row has a 1 for each code that the sample sees, nine summaries of each measured series (mean, minimum, last value and so on), the static features, and the time since admission.
# That is everything that the neural models will get, so any difference will be owed to the model and not to its inputs.

# %% tags=["remove-input"]
show_source(flat_features)

# %% [markdown]
# *Logistic regression* adds up one weight for each feature and squeezes the sum into a probability:
#
# $$p = \sigma(w^\top x + b), \qquad \sigma(z) = \frac{1}{1 + e^{-z}}.$$
#
# With thousands of features and about as many patients it would memorise them, so a penalty on $\lVert w \rVert^2$ keeps the weights small.
# *Boosted trees* replace the sum by many small decision trees, each fitted to the errors of those before it.
# They find thresholds and interactions by themselves, and they are what a practitioner would try first.
#
# Every model in this book is used in the same way.
# It learns from the training patients.
# It tries a few settings, four here, and keeps the one that does best on the validation patients.
# Only then does it score the test patients.

# %%
records = chapter.records()
samples = eb.make_samples(records, outcome, history, lookahead_days)
train, validation, test = parts = samples.split(
    eb.split_patients(records, seed)
)

board = chapter.scoreboard(chapter.dataset)
chapter.score(board, "logistic regression", eb.LogisticModel(seed=seed), parts)
chapter.score(board, "boosted trees", eb.BoostedTrees(seed=seed), parts)
chapter.score_truth(board, parts)
board.save()

# %% [markdown]
# `chapter.score` is `model.fit(train, validation).predict(test)`, with a cache.
# Its result is a *predictions table*: one row a sample, with the `label` and the model's `score`.
# Everything below reads that table and nothing else, so it works for any model.
#
# ## Ranking: the AUROC
#
# Take one sample whose label is 1 and one whose label is 0.
# The *area under the ROC curve* is the chance that the model gives the first the higher score:
#
# $$\text{AUROC} = \Pr(s^+ > s^-) + \tfrac12 \Pr(s^+ = s^-).$$
#
# Guessing gives 0.5.
# With five samples we can look at all six pairs.

# %%
positive = np.array([0.9, 0.4])
negative = np.array([0.6, 0.4, 0.1])
wins = (positive[:, None] > negative) + (positive[:, None] == negative) / 2

check = roc_auc_score([1, 1, 0, 0, 0], [*positive, *negative])
print(wins, f"by hand {wins.mean():.3f}, scikit-learn {check:.3f}", sep="\n")

# %% [markdown]
# One number is never enough, so the table has more.
#
# | Measure | Asks | Guessing gives |
# |---|---|---|
# | AUPRC | Going down the list, what share of the alerts are true? | The share of label 1 |
# | Brier score | How far is the probability from what happened? Lower is better. | That share times its complement |
# | F1 | At one threshold, how good is the balance of missed and false alerts? | Depends on the threshold |
# | Macro F1 | The same, averaged over both labels | Near 0.5, even if it never alerts |
#
# The threshold for F1 is chosen on the validation patients.
# In the simulated hospital the table also has the *true risk*, computed from the hidden state of chapter 1.
# No model can beat it except by luck, so it is the ceiling.

# %%
board.table(metric=None, columns="metric")

# %% [markdown]
# ## How sure are we?
#
# Other test patients would have given other numbers.
# The *bootstrap* imitates that: draw as many patients as we have, with replacement, score them, and repeat a thousand times.
# The middle 95% of the results is the interval in brackets above.
#
# A draw changes only how often each patient counts.
# So the library sorts the scores once, and treats each draw as a column of weights.

# %% tags=["remove-input"]
show_source(metrics.auroc)

# %% [markdown]
# To compare two models, do not look at whether their intervals overlap.
# Both were scored on the same patients, and a draw with hard patients lowers both.
# Take the *difference* within each draw, and the luck that they share cancels.

# %%
gap = board.difference("boosted trees", "logistic regression")

# %% tags=["remove-input"]
say(f"""
    The AUROC of the trees minus that of the regression is: {interval(gap, 3, signed=True)} ({chapter.origin}).
    {verdict(gap, "The interval lies above zero, so the trees rank these patients better.", "The interval lies below zero, so the regression ranks these patients better.", "These test patients cannot tell the two apart.")}
""")
names = ("logistic regression", "boosted trees", "true risk")
scored = {
    name: table
    for name in names
    for table in board.predictions(model=name)
    if not eb.too_few_events(table)
}

# %% [markdown]
# ## Probabilities and decisions
#
# The AUROC would not change if we halved every score, but a count of expected free beds would.
# A model is *calibrated* if, among the samples that it gives 70%, about 70% have the label 1.
# Every model here ends `fit` by stretching and shifting its log-odds to suit the validation patients.
#
# A *decision curve* asks whether acting on the model helps.
# Someone who acts when the risk passes $t$ is saying that a false alert costs $t / (1 - t)$ of what a true one gains, so over $n$ samples
#
# $$\text{net benefit}(t) = \frac{\text{true alerts}}{n} - \frac{t}{1 - t}\,\frac{\text{false alerts}}{n}.$$
#
# On the left, look for curves near the diagonal.
# On the right, a model is useful where it lies above both acting on everyone and acting on nobody.

# %% tags=["remove-input"]
if scored:
    plots.show(
        plot_calibration(scored),
        f"Calibration and net benefit on the test patients ({chapter.origin}).",
        alt="Left: observed against predicted share for each model, with the "
        "diagonal. Right: each model's net benefit, which falls as the "
        "threshold rises, beside that of acting on everyone.",
    )
    slopes = (
        f"{interval(eb.evaluate(table, ['calibration_slope']).iloc[0])} for {name}"
        for name, table in scored.items()
    )
    say(f"""
        The *calibration slope* sums up the left panel: 1 is ideal, and less means overconfident.
        It is {"; ".join(slopes)}.
    """)
else:
    say("There are too few events to draw these curves.")

# %% [markdown]
# ## Does it work for everyone?
#
# A good average can hide a group for whom the model fails.
# Groups are smaller than the whole, so expect wide intervals, and treat a gap as a question to follow up.

# %%
age = pd.cut(
    test.statics.age, [-1, 64, 200], labels=["under 65", "65 and over"]
)
groups = [
    eb.subgroups(table, by)
    for table in board.predictions(model="boosted trees")
    for by in (test.statics.sex, age)
]

# %% tags=["remove-input"]
if groups:
    rows = pd.concat(groups).set_index("group")
    rows["AUROC of the trees"] = [interval(row) for _, row in rows.iterrows()]
    display(
        chapter.counts(rows[["patients", "AUROC of the trees"]], "patients")
    )

# %% [markdown]
# ## How this goes wrong
#
# We resampled *patients*, each with all of their samples.
# It is tempting to resample the rows of the table.
# But a patient who stays a month contributes weeks of nearly identical rows, and the bootstrap would take them for independent evidence.
# We can make that mistake by giving every row a patient of its own.

# %%
widths = {}
for table in board.predictions(model="boosted trees"):
    as_strangers = table.assign(patient_id=range(len(table)))
    for name, version in [("patients", table), ("rows", as_strangers)]:
        row = eb.evaluate(version, ["auroc"]).iloc[0]
        widths[name] = row.high - row.low

# %% tags=["remove-input"]
if scored:
    ratio = widths["rows"] / widths["patients"]
    say(f"""
        The interval is {widths["patients"]:.3f} wide by patient and {widths["rows"]:.3f} wide by row, which is {ratio:.0%} of it.
        {"Resampling rows claims a precision that the data do not have." if ratio < 0.9 else "Here it matters little, but only resampling patients is safe in general."}
    """)
else:
    say("There are too few events for an interval.")

# %% [markdown]
# ## Summary
#
# - Baselines get the same inputs and the same number of tries as the model that hopes to beat them.
# - The AUROC measures ranking. Calibration and net benefit say whether the probabilities can be used.
# - Intervals come from resampling patients, and comparisons from differences within each draw.
# - With fewer than five patients in a class, the book prints "too few events" in place of a number.
#
# ## Exercises
#
# **1.** Two samples in a hundred have the label 1, and a model never alerts. What are its accuracy, F1 and macro F1?

# %% tags=["hide-cell"]
# High accuracy, an F1 of zero, and a macro F1 that looks like a coin toss.
never = pd.DataFrame({"patient_id": range(1000), "score": 0.0})
never["label"] = (never.patient_id < 20).astype(int)
eb.evaluate(never, ["accuracy", "f1", "macro_f1"]).value.to_frame()

# %% [markdown]
# **2.** How far does the time since admission get you, with no model at all? Use it as the score.

# %% tags=["hide-cell"]
# Any increasing map to the range 0 to 1 gives the same AUROC.
days = test.windows_elapsed
elapsed = test.index.assign(score=days / (days + 1))
print(interval(eb.evaluate(elapsed, ["auroc"]).iloc[0]))

# %% [markdown]
# **3.** You try fifty settings and report the one with the best *test* AUROC, with its bootstrap interval. What is wrong with the interval?
#
# <details><summary>Solution</summary>
#
# It describes a model chosen in advance.
# The best of fifty was chosen partly for its luck on these patients, and resampling the same patients cannot remove that luck.
# Choose on validation patients, and score the test patients once.
#
# </details>
#
# ## Further reading
#
# - Vickers and Elkin (2006) introduce decision curves.
# - The scikit-learn user guide covers each measure, and calibration, with more examples.
# - The [bibliography](bibliography.md) has full references.
