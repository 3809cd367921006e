# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How few labels are enough?
#
# A hospital has thousands of intensive care records, and a doctor with one free afternoon.
# If the outcome has to be judged from the chart, that afternoon buys perhaps fifty labels.
# Can the other records help?
#
# They can teach a network how a patient's values hang together: that a falling blood pressure comes with a racing heart, and with drugs to raise it.
# We hide some values and ask the network to restore them, which needs no label.
# In this chapter we
#
# - hide values in five ways, without letting the answers seep back in;
# - fine-tune with 1% to 100% of the labels, against training from scratch;
# - see how much of the gain is left when the rival is a fair one.
#
# The network and the two synthetic data sets are those of [the last chapter](09_population_graphs.ipynb).

# %% tags=["parameters"]
profile = "book"  # quick, book or paper
seed = 0  # controls every random draw
output_dir = "results/10_graph_pretraining"  # where results are written
shares = [0.01, 0.1, 1.0]  # the shares of the labels to try
source = ""  # a table of your own, with one row a patient
label = "Class"  # the column of that table to predict
rerun = False  # compute the recorded experiments afresh

# %%
import ehrbook as eb
from ehrbook.publish import Chapter, interval, say, show_source, verdict
from ehrbook.publish.parameters import flag, number, several, text

chapter = Chapter(
    globals(),
    shares=several(number(0.001, 1)),
    source=text,
    label=text,
    rerun=flag,
)

# %%
import pandas as pd
import torch
from sklearn.datasets import load_breast_cancer

from ehrbook import plots
from ehrbook.plots import graphs as draw
from ehrbook.popgraph import NodeScaler, masking
from ehrbook.popgraph.features import Hidden, features, interpolate, measured
from ehrbook.publish import graph_study as studies
from ehrbook.publish.recordings import recorded

board = chapter.scoreboard("")
if source:  # a fault in your table should show now, and not minutes later
    studies.table_study(chapter, seed, "your table", source, label)

# %% [markdown]
# ## What to hide
#
# A patient's first day in the intensive care unit (ICU) is a grid of 24 hours by 56 measurements, most of it empty.
# A second grid says which treatments were on in each hour.
# Each *task* hides a different part.
#
# | Task | What is hidden | What can reveal it |
# |---|---|---|
# | `feature` | 30% of the series, for the whole day | The other series |
# | `block` | Six hours of every series | The hours before and after |
# | `patient` | All series of 10% of the patients | Static features, and the neighbours |
# | `treatment` | All treatments; say which were given at all | The measurements |
# | `static` | 30% of the static features | The other features |
#
# A sixth task, `mix`, draws one of the first four for each training step.
# Masks are drawn afresh every time.

# %%
icu = studies.icu_study(chapter, seed)
scaler = NodeScaler.fit(icu.train, icu.design)
nodes = scaler.transform(icu.train)

rng = torch.Generator().manual_seed(seed)
one = nodes.take([0])
masks = {
    "feature": masking.hide_features(one, 0.3, rng),
    "block": masking.hide_blocks(one, 0.25, rng),
    "patient": Hidden(series=torch.tensor(True)),
}

# %% tags=["remove-input"]
grids = {
    name: mask.series.expand_as(one.series)[0].numpy()
    for name, mask in masks.items()
}
plots.show(
    draw.plot_masks(measured(one.series)[0].numpy(), grids),
    "One synthetic patient's measurements under three masks. Vital signs, at "
    "the top, are charted almost hourly; blood tests once or twice a day.",
    alt="Three grids of hours by series. Feature masking hides whole rows, "
    "block masking a stretch of each row, and patient masking everything.",
)

# %% [markdown]
# Only the dark red cells are scored.
# With $\mathcal{H}$ for the cells that are both hidden and measured, the loss on measurements is
#
# $$L = \frac{1}{|\mathcal{H}|} \sum_{(t, f) \in \mathcal{H}} (\hat{x}_{tf} - x_{tf})^2 ,$$
#
# and treatments and categories add a cross-entropy.
# Scoring the empty cells as well would teach the network our way of filling gaps, and nothing about patients.

# %% tags=["remove-input"]
show_source(masking.hide_features, masking.squared_error)

# %% [markdown]
# ## Hide first, fill afterwards
#
# The network's input has no gaps: they are filled along straight lines between measurements.
# The order of the two steps matters.
# Take a series measured at hours 0, 2 and 4, and hide hour 2.


# %%
def fill(series):
    series = series[None, :, None]  # one patient, one series
    return interpolate(series.nan_to_num(), measured(series)).flatten()


series = torch.tensor([1, torch.nan, 9, torch.nan, 3])
hidden = torch.arange(5) == 2
orders = {
    "fill, then hide": fill(series),
    "hide, then fill": fill(series.masked_fill(hidden, torch.nan)),
}
pd.DataFrame({k: v.masked_fill(hidden, 0) for k, v in orders.items()}).T

# %% [markdown]
# In the first row, the 5 at hour 1 is halfway from 1 to the hidden 9.
# A network would learn to undo the interpolation, and look brilliant.
# The second row holds no trace of the 9.
# The library works in that order, and we can test it: change every hidden value, and require the same input.

# %%
mask = masks["block"]
changed = one._replace(series=one.series.masked_fill(mask.series, 99))
before, after = features(one, 24, mask), features(changed, 24, mask)
assert torch.equal(before.series, after.series)

# %% [markdown]
# ## Pre-training
#
# `icu.encoder` calls `eb.pretrain_graph` on the training patients, and caches the result.
# Validation and test patients take no part, and no label is read.
#
# Has it learned anything?
# We hide values of the validation patients, link them by what is left, and compare three guesses: the network's, the training mean, and a straight line through the visible values.

# %%
errors = pd.concat(
    eb.imputation_error(icu.encoder(task), icu.validation, seed=seed)
    for task in ("feature", "block")
)
errors

# %% tags=["remove-input"]
whole, block = errors.loc["feature"], errors.loc["block"]
say(f"""
    These are root mean squared errors, in standard deviations (synthetic).
    When a whole series is hidden there is nothing to interpolate, and the network's error is {whole.network / whole["mean"]:.0%} of the mean's.
    For a block of hours, {"the network beats the straight line" if block.network < block.interpolation else "the straight line beats the network"}: {block.network:.2f} for the network and {block.interpolation:.2f} for the line.
    The network has to squeeze a patient's whole day through one short vector.
    Filling gaps is only the exercise; that vector is what we came for.
""")

# %% [markdown]
# ## Fine-tuning with few labels
#
# We replace the output layer and train all weights on the labels that we have.
# Three rules keep the comparison with scratch fair.
#
# - **Validation labels count.** `eb.label_budget` shrinks both sets alike. With under ten validation patients nothing can be chosen, so training runs for a fixed number of steps.
# - **Both get the unlabelled patients**, to fill the graph and set the scalers.
# - **Both try the same learning rates.**
#
# Outside this book's cache, one run is three lines:
#
# ```python
# encoder = eb.pretrain_graph(train, task="feature")
# few = eb.label_budget(train, validation, n_labels=50)
# model = eb.GraphModel(pretrained=encoder, unlabelled=train).fit(*few)
# ```

# %%
models = {"scratch": icu.scratch(), "feature": icu.pretrained("feature")}
icu.score(board, models | icu.baselines(), shares)
board.table(columns="n_labels").add_suffix(" labels")

# %% [markdown]
# These are test AUROCs for a long stay (synthetic), and *true risk* is the ceiling.
# The intervals cover the luck of the test patients alone.
# With few labels, the luck of *which* patients were labelled is larger still.
# So we repeat the experiment on freshly simulated ICUs, with every task and the paper's five shares of labels.

# %%
seeds = [seed + repeat for repeat in range(chapter.pick(2, 3, 10))]
command = "papermill book/10_graph_pretraining.ipynb out.ipynb -p rerun true"


def repeated(name, study_of, models_of):
    def run():
        board = chapter.scoreboard("")
        for study in map(study_of, seeds):
            study.score(board, models_of(study) | study.baselines())
        return board.results

    return recorded(
        chapter, name, run, rerun=rerun, seeds=seeds, command=command
    )


# %%
def icu_models(study):
    tasks = ["feature", "block", "patient", "treatment", "mix"]
    return {
        "scratch": study.scratch(),
        **{task: study.pretrained(task) for task in tasks},
        "feature, no graph": study.pretrained("feature", backbone="none"),
    }


in_icu = repeated(
    "graph_icu", lambda seed: studies.icu_study(chapter, seed), icu_models
)

# %% tags=["remove-input"]
simple = ["logistic regression", "boosted trees"]
drawn = ["scratch", "feature", *simple, "true risk"]
plots.show(
    draw.plot_label_curves({"Synthetic ICU": in_icu[in_icu.model.isin(drawn)]}),
    "Label efficiency for a long stay. Lines are means over seeds. The bands "
    "span all seeds of scratch and of feature masking.",
    alt="AUROC against the number of labels for four models, under the "
    "ceiling of the true risk. The table below has the values.",
)

# %% [markdown]
# The table gives the AUROC in percent, as the mean and standard deviation over seeds.
# Its last rows are quoted from Pellegrini, Kazi and Navab (2022), at the same *shares* of a real and larger data set, so compare their gaps with ours and not their levels.

# %% tags=["remove-input"]
studies.by_budget(in_icu, "auroc", quoted="MIMIC-III")

# %% [markdown]
# And the accuracy:

# %% tags=["remove-input"]
studies.by_budget(in_icu, "accuracy", quoted="MIMIC-III")


# %% tags=["remove-input"]
def points(results, model, over):
    return studies.gains(results, over).loc[model]


def signed(gain):
    return interval(gain, 1, signed=True)


def beside_the_claim(gain, data_set):
    claim = studies.CLAIMED[data_set]
    word = verdict(gain - claim, "above", "below", "compatible with")
    return f"{word} the {claim} that the paper claims for {data_set}"


gain = points(in_icu, "feature", "scratch")
alone = points(in_icu, "feature", "feature, no graph")
linear = points(in_icu, "feature", "logistic regression")
trees = points(in_icu, "feature", "boosted trees")
others = studies.gains(in_icu, "scratch").value
others = others[["block", "patient", "treatment", "mix"]]
say(f"""
    Averaged over the five shares, feature masking gains {signed(gain)} AUROC points over scratch, with a 95% interval over seeds.
    That is {beside_the_claim(gain, "MIMIC-III")}.
    The other tasks gain: {", ".join(f"{task} {value:+.1f}" for task, value in others.items())}.

    Against the same pre-trained network without a graph, the difference is {signed(alone)}: {verdict(alone, "the graph adds something", "the graph does harm", "no evidence that the graph adds anything")}.
    Against logistic regression it is {signed(linear)}, and against boosted trees {signed(trees)}.
    {verdict(linear, "So here the network is worth its cost.", "So a plain regression on summaries does better than all this.", "So there is no evidence that all this machinery beats a plain regression on summaries.")}
""")

# %% [markdown]
# ## How this goes wrong: a weak rival
#
# The paper's largest gain is in the memory clinic, where 1% of the labels means five patients.
# Its network treats each value of a test score as a category, or *level*, with an embedding of its own.
# To that network a quiz score of 27 is no closer to 28 than to 20.
# Pre-training can learn the order of the levels; five labels cannot.
#
# But we *know* the order.
# So we add a second scratch model, which is simply given the scores as numbers.


# %%
def clinic_models(study):
    levels = {"scores_as_levels": True}
    return {
        "scratch": study.scratch(**levels),
        "static": study.pretrained("static", **levels),
        "patient": study.pretrained("patient", **levels),
        "mix": study.pretrained("mix", **levels),
        "static, no graph": study.pretrained(backbone="none", **levels),
        "scratch, numbers": study.scratch(),
        "static, numbers": study.pretrained("static"),
    }


in_clinic = repeated(
    "graph_clinic",
    lambda seed: studies.clinic_study(chapter, seed),
    clinic_models,
)

# %% [markdown]
# There is a second trap.
# Doctors *define* these diagnoses partly by two of the scores, `cdr_sb` and `mmse`, so predicting one from the other is close to circular.
# We run the main models again without those two.


# %%
def main_models(study):
    return {
        "scratch": study.scratch(scores_as_levels=True),
        "static": study.pretrained("static", scores_as_levels=True),
        "scratch, numbers": study.scratch(),
    }


fewer_scores = repeated(
    "graph_clinic_fewer_scores",
    lambda seed: studies.clinic_study(chapter, seed, ["cdr_sb", "mmse"]),
    main_models,
)

# %% tags=["remove-input"]
drawn = fewer_scores.model.unique()
panels = {
    "Synthetic clinic": in_clinic[in_clinic.model.isin(drawn)],
    "Without the defining scores": fewer_scores,
}
plots.show(
    draw.plot_label_curves(panels),
    "Label efficiency for the three diagnoses. Scratch and static masking "
    "treat scores as levels, as in the paper.",
    alt="Two panels of AUROC against the number of labels, with and without "
    "the two scores. The table and the text below give the values.",
)
studies.by_budget(in_clinic, "auroc", quoted="TADPOLE")

# %% [markdown]
# That was the AUROC, beside the paper's on the real TADPOLE cohort.
# The accuracy follows.

# %% tags=["remove-input"]
studies.by_budget(in_clinic, "accuracy", quoted="TADPOLE")

# %% tags=["remove-input"]
as_published = points(in_clinic, "static", "scratch")
fair = points(in_clinic, "static", "scratch, numbers")
alone = points(in_clinic, "static", "static, no graph")
level = [
    rows.query("model == 'static' and metric == 'auroc'")
    .groupby("n_labels")
    .value.mean()
    .iloc[-1]
    for rows in (in_clinic, fewer_scores)
]
say(f"""
    Against scratch with levels, static masking gains {signed(as_published)} points, {beside_the_claim(as_published, "TADPOLE")}.
    Against scratch with numbers it gains {signed(fair)}.
    {verdict(fair, "So pre-training learns more than the order of the scores.", "So telling the model the order of the scores does more than pre-training.", "So against a rival that knows the order of the scores, no clear gain is left.")}
    Pre-training that rival too changes its AUROC by {signed(points(in_clinic, "static, numbers", "scratch, numbers"))}.
    And the pre-trained model stands at {signed(alone)} against its twin without a graph.

    Without the two defining scores, the pre-trained model's AUROC with all labels goes from {level[0]:.2f} to {level[1]:.2f}.
    Its gain is then {signed(points(fewer_scores, "static", "scratch"))} over levels and {signed(points(fewer_scores, "static", "scratch, numbers"))} over numbers.
""")

# %% [markdown]
# ## Real tables
#
# Nothing in the static model is particular to our clinic, so any table with one row a patient will do.
# scikit-learn ships a real one, the Wisconsin breast cancer data of Wolberg, Street and Mangasarian: 30 measurements of the cells in each of 569 breast lumps, benign or malignant.


# %%
def try_table(name, table, label, n_seeds):
    for repeat in range(n_seeds):
        study = studies.table_study(chapter, seed + repeat, name, table, label)
        models = {"scratch": study.scratch(), "static": study.pretrained()}
        study.score(board, models | study.baselines(), shares)
    return board.results.query("dataset == @name")


lumps = load_breast_cancer(as_frame=True).frame
breast = try_table("breast cancer", lumps, "target", chapter.pick(2, 3, 10))
studies.by_budget(breast)

# %% [markdown]
# The second table is closer to our clinic.
# Craig-Schapiro and others (2011) measured proteins in the spinal fluid of 333 people, with or without early memory impairment; it has 130 features.
# It is `ad_data` in the R package modeldata, which you can save as a CSV file.
# If you give a table of your own as `source`, with its `label`, its results appear here in place of these.

# %%
yours = recorded(
    chapter,
    "graph_table",
    lambda: try_table("your table", source, label, len(seeds)),
    rerun=bool(source),
    seeds=seeds,
    command=command.replace("rerun true", "source ad_data.csv -p label Class"),
)
board.save()
studies.by_budget(yours)

# %% tags=["remove-input"]
second = "your table" if source else "the spinal fluid table"
for name, rows in {"the breast cancer table": breast, second: yours}.items():
    gain = points(rows, "static", "scratch")
    linear = points(rows, "static", "logistic regression")
    say(f"""
        On {name} (real), pre-training changes the AUROC by {signed(gain)} points: {verdict(gain, "it helps", "it hurts", "no clear effect")}.
        Against logistic regression the pre-trained model stands at {signed(linear)}.
    """)

# %% [markdown]
# Where boosted trees score exactly 50, they had too few patients to make a single split.
#
# ## Summary
#
# - Masking turns unlabelled records into a training signal. Hide first, fill gaps afterwards, and score only what was measured.
# - A label budget includes the validation labels.
# - With few labels, repeat the draw: one run can show almost anything.
# - A gain from pre-training is a gain *over something*. Give the scratch model what you already know, and keep a regression in the table.
# - Synthetic results say nothing about real patients. [The next chapter](11_real_icu.ipynb) turns to a real ICU.
#
# ## Exercises
#
# **1.** How much of the ICU's grid was really measured? What would the loss mostly be about, if filled cells were scored too?

# %% tags=["hide-cell"]
# The rest is interpolated, so the loss would mostly be about straight lines.
f"{measured(nodes.series).mean():.0%} of the cells"

# %% [markdown]
# **2.** Pre-train on the clinic, and compare the error on hidden numbers with that of the mean. Why is the error far from zero?

# %% tags=["hide-cell"]
# Each test and scan has noise of its own, which no other feature can reveal.
clinic = studies.clinic_study(chapter, seed)
eb.imputation_error(clinic.encoder(), clinic.validation, clinic.never_hide)

# %% [markdown]
# **3.** A study trains on 50 labels and picks its best epoch on 2,000 labelled validation patients. It reports "50 labels". What is wrong?
#
# <details><summary>Solution</summary>
#
# It used 2,050.
# Choosing among many epochs and settings passes information from those labels into the model, and anyone who had them would train on most of them.
# A hospital with 50 labels could not repeat the result.
#
# </details>
#
# **4.** During pre-training the edges are computed once, from all values, hidden or not. Is that a leak?
#
# <details><summary>Solution</summary>
#
# It makes the masking task a little easier, since a neighbour was chosen partly for being similar in the hidden values.
# It cannot flatter a test AUROC, because it involves neither the future nor a test patient.
# It would flatter the imputation error, which is why `imputation_error` links patients by their visible values alone.
#
# </details>
#
# ## Further reading
#
# - Pellegrini, Kazi and Navab (2022), *Unsupervised pre-training on patient population graphs for patient-level predictions*, arXiv:2203.12616: static, feature and block masking.
# - Pellegrini, Navab and Kazi (2023), *Unsupervised pre-training of graph transformers on patient population graphs*, Medical Image Analysis: patient masking, treatment prediction and the mix.
# - Craig-Schapiro and others (2011), PLoS ONE 6, e18850: the spinal fluid study.
