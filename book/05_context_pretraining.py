# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What can a model learn from one unlabelled day?
#
# A doctor glances at a patient's orders for the day: a blood gas, a sedative, a drug that raises blood pressure.
# Without being told, she knows that the patient is in intensive care and probably on a ventilator.
# She learned that from thousands of earlier patients, most of whom had other diseases.
#
# When a new disease arrives, a hospital has few patients with it and years of records from before.
# TransMED (Agarwal and others, 2022) lets a model read those old records the way the doctor did.
# In this chapter we
#
# - turn a day into a puzzle that needs no label;
# - build the attention that solves it, and train an encoder on older lung diseases;
# - check what it learned against a baseline that learned nothing.

# %% tags=["parameters"]
profile = "book"  # quick, book or paper
seed = 0  # controls every random draw
output_dir = "results/05_context_pretraining"  # where results are written
source = ""  # your OMOP export or database; empty simulates a hospital
schema = None  # the schema of the OMOP tables in a database
cohort = None  # a name or a YAML file; None: covid, or inpatient with a source
visit_concepts = None  # the visit concepts that count as a hospital stay
pretrain_cohort = (
    None  # the source cohort; None: srd, or inpatient with a source
)
pretrain_epochs = None  # passes over the source cohort; None suits the profile
mask_share = 0.4  # the share of a day's codes to hide; 0 hides one

# %%
import numpy as np
import pandas as pd
import torch
from IPython.display import display

import ehrbook as eb
from ehrbook import plots
from ehrbook.plots.scores import plot_losses
from ehrbook.plots.transmed import plot_architecture, plot_context_lengths
from ehrbook.publish import TransferChapter, plain, say, show_source
from ehrbook.samples import all_windows

chapter = TransferChapter(globals())

# %% tags=["remove-input"]
plots.show(
    plot_architecture(),
    "TransMED. This chapter builds the left half, and the next the right. "
    "Blue parts are the same network; orange parts are small heads on top.",
    alt="Left: a day's codes go through an encoder and a head that guesses "
    "the hidden ones. Right: the frozen encoder turns two days into vectors, "
    "which a temporal head joins with static features to give a probability.",
)

# %% [markdown]
# ## A day is a set
#
# The disease that we want to predict for is the *target* cohort, and the older records are the *source* cohort.
# In the simulated hospital they are COVID-19 and other severe respiratory diseases.
# Some patients are in both, so `chapter.transfer` splits the target's patients first and removes the validation and test patients from the source.

# %%
transfer = chapter.transfer()
source, target, split = transfer.source, transfer.target, transfer.split
days = all_windows(source, window_hours=24)
lengths = days.events.groupby("window").code.nunique().to_numpy()

# %% tags=["remove-input"]
plots.show(
    plot_context_lengths(lengths),
    f"The size of each day's context in the source cohort ({chapter.origin}).",
    alt="A histogram of the number of distinct codes in a hospital day.",
)
say(f"""
    The source has {chapter.count(len(days))} days, with {lengths.mean():.0f} distinct codes on average.
    The published code pads every day to the longest, which here would make {1 - lengths.mean() / lengths.max():.0%} of the work padding.
    We put days of like length in the same batch instead.
""")

# %% [markdown]
# ## The puzzle
#
# Hide some of a day's codes, and ask for them given the rest.
# The record itself supplies the answer, so every day of every patient is an exercise.
# Here is the rule on a toy day, whose codes are the numbers 11 to 15.
# Each call draws a new puzzle.

# %%
from ehrbook.transmed.tokens import hide_codes

rng = np.random.default_rng(2)
for _ in range(3):
    visible, hidden = hide_codes(np.array([[11, 12, 13, 14, 15]]), 0.4, rng)
    print("visible", visible[0], " hidden", hidden[0])

# %% tags=["remove-input"]
show_source(hide_codes)

# %% [markdown]
# The paper hides one code a day, once and for all.
# We hide a share and draw afresh in every epoch, which gets many more questions out of the same days.
#
# With visible codes $S$ and hidden codes $M$, the model gives a probability to each code in the vocabulary, and pays
#
# $$\mathcal{L} = -\frac{1}{|M|} \sum_{c \in M} \log p(c \mid S).$$

# %% tags=["remove-input"]
from ehrbook.transmed.network import ContextNetwork, masked_code_loss

show_source(masked_code_loss)

# %% [markdown]
# ## Attention, by hand
#
# We need a function of a *set*: any number of codes in, one vector out, whatever their order.
# Give each code a learned vector $x_j$, its *embedding*.
# Their mean would do, but it would let twenty routine blood tests drown one telling drug.
# *Attention* is a mean whose weights are learned.
# A query $q$ scores each code, and a softmax turns the scores into weights:
#
# $$a_j = \operatorname{softmax}_j\!\left(\frac{q \cdot W_K x_j}{\sqrt{d}}\right), \qquad \text{output} = \sum_j a_j\, W_V x_j.$$


# %%
def attend(query, x, key_map, value_map):  # [d], [n, d], [d, d], [d, d]
    weights = (x @ key_map @ query / len(query) ** 0.5).softmax(0)  # [n]
    return weights @ x @ value_map  # [d]


torch.manual_seed(seed)
query, x, maps = torch.randn(4), torch.randn(5, 4), torch.randn(2, 4, 4)
torch.stack([attend(query, x, *maps), attend(query, x.flip(0), *maps)])

# %% [markdown]
# The two rows are equal, although the second saw the codes in reverse.
#
# A BERT layer lets *every* code ask such a query, and passes each result through a small feed-forward network.
# TransMED's encoder is a BERT with two layers, two heads and width 64.
# A BERT for text adds a position to each word; ours adds none, so order stays irrelevant.
# A special MASK slot asks the question "what else happened today?", and its output goes to a softmax over the vocabulary.

# %% tags=["remove-input"]
show_source(ContextNetwork.slots)

# %% [markdown]
# ## Pre-training
#
# `transfer.source_encoder` is this call, with a cache around it:
#
# ```python
# encoder = eb.pretrain_encoder(source, held_out=patients, batch_size=128)
# ```
#
# The dotted line in the figure is the loss of a model that ignores the day and knows only how common each code is.
# Some of any gap below it is free, because a visible code cannot be the hidden one.

# %%
encoder = transfer.source_encoder
share = encoder.vocabulary.contexts(days).sum(0)
share = share[share > 0] / share.sum()
frequency_loss = -(share * np.log(share)).sum()

# %% tags=["remove-input"]
plots.show(
    plot_losses(encoder.log, frequency_loss, "frequency alone"),
    f"Masked-code loss on the source cohort ({chapter.origin}). The vocabulary "
    f"has {len(encoder.vocabulary):,} codes, each found in at least five stays.",
    alt="Training and validation loss by epoch, with a horizontal line for "
    "guessing by frequency.",
)

# %% [markdown]
# ## From the old diseases to the new one
#
# The target disease has drugs and diagnoses of its own.
# The source encoder has no embedding for them and passes over them; `coverage` counts how many.
# A few more epochs on the target's *training* patients add the common ones.

# %%
train, test = target.select(split.train), target.select(split.test)
encoders = {
    "source": encoder,
    "source + target": transfer.adapted_encoder(train),
}
coverage = pd.DataFrame(
    {name: e.coverage(all_windows(test)) for name, e in encoders.items()}
)
chapter.counts(coverage, *coverage.columns)

# %% [markdown]
# Now the exam: hide one code in each day of the test patients, and count how often it is among the top $k$ guesses.
# The baseline always guesses the commonest codes that are not already visible.
# Each encoder is asked only about codes that it knows, so compare it with the baseline in its own pair of rows.

# %%
accuracy = pd.concat(
    {
        name: eb.masked_code_accuracy(e, test, train, seed=seed)
        for name, e in encoders.items()
    }
)
accuracy.round(2)

# %% tags=["remove-input"]
top = accuracy["top 3"]["source + target"]
say(f"""
    After both stages the encoder has the hidden code among its top three in {top.encoder:.0%} of the days, and frequency alone in {top.frequency:.0%} ({chapter.origin}).
    {"The gap is what the encoder has learned about which codes go together." if top.encoder > top.frequency + 0.02 else "With so little gap, the encoder has learned hardly more than frequency: it needs more days or more epochs."}
    The first number alone would have told us little, because many hidden codes are routine ones that are easy to guess.
""")

# %% [markdown]
# ## What it learned
#
# Show the encoder a day that holds one code, and ask what else happened.
# We rank by *lift*: the probability given that code, over the probability given an empty day.
# Plain probability would list the routine tests every time.

# %%
encoder, names = encoders["source + target"], {**source.names, **target.names}
known = pd.DataFrame(encoder.vocabulary.codes, columns=["family", "code"])
ventilation = known[known.code.isin(target.outcomes["ventilation"])]
clue = pd.concat([ventilation, known]).head(1).astype("category")

given, usual = (encoder.guess(day, names) for day in (clue, clue[:0]))
guesses = given.merge(usual, on=["family", "code", "name"], suffixes=("", "_0"))
guesses["lift"] = guesses.probability / guesses.probability_0

# %% tags=["remove-input"]
code = clue.code.iloc[0]
say(
    f"The clue is *{plain(names.get(code, code))}*. Among the 100 likeliest codes, these gain most:"
)
guesses.head(100).nlargest(6, "lift")[["family", "name", "lift"]].round(
    1
).reset_index(drop=True)

# %% [markdown]
# For a whole day, hide the codes at every third place and look at where they come in the encoder's ranking.
# On your own records this cell shows nothing, because a day belongs to a patient.

# %%
if not chapter.private:
    windows = all_windows(test)
    known_events = windows.events[
        encoder.vocabulary.numbers(windows.events) >= 0
    ]
    codes = known_events.drop_duplicates(["window", "code"])
    sizes = codes.window.value_counts()
    day = codes[codes.window == (sizes - 18).abs().idxmin()]
    hidden = day.iloc[::3]
    ranking = encoder.guess(day.drop(hidden.index), names)
    ranking.index = pd.RangeIndex(1, len(ranking) + 1, name="rank")
    display(ranking[ranking.code.isin(hidden.code)].drop(columns="code"))

# %% [markdown]
# The embeddings can be read too.
# Codes that turn up in the same company get similar vectors, although nobody told the encoder what any name means.
# Among the 400 commonest codes, here are the nearest to the two drugs with the highest lift, and to the likeliest drug.
# Expect telling neighbours for a drug that goes with one kind of patient, and arbitrary ones for a drug that nearly anyone gets.

# %%
common = known.code.head(400)
drugs = guesses[(guesses.family == "drug") & guesses.code.isin(common)]
neighbours = {}
for drug in pd.concat([drugs.nlargest(2, "lift"), drugs.head(1)]).itertuples():
    near = encoder.nearest(drug.code, names)
    neighbours[drug.name] = near.name[near.code.isin(common)].head(5).to_numpy()
pd.DataFrame(neighbours)

# %% [markdown]
# The encoder is saved as a standard BERT, which `BertModel.from_pretrained` can open.

# %%
encoder.save(chapter.output_dir / "encoder")

# %% [markdown]
# ## How this goes wrong
#
# Pre-training uses no label, so it feels harmless to run it on everyone.
# It is not.
# The encoder would read the test patients' *later* days, the very ones that the model is then asked to foresee, and its vocabulary would be built from their codes.
# The paper does not say that it held them out.
# The library makes you name them in `held_out`, and a model checks again when it is fitted.

# %%
careless = eb.pretrain_encoder(target, held_out=[], epochs=1, seed=seed)
parts = eb.make_samples(target, "stay", history=1).split(split)
try:
    eb.TransMED(encoder=careless).fit(*parts[:2])
except eb.InputError as refusal:
    print(refusal)

# %% [markdown]
# ## Summary
#
# - A day is a set of codes. Hiding some of them turns any record into exercises, with no label needed.
# - Attention is a learned weighted mean. Without positions, a BERT is a function of a set.
# - Judge masked-code accuracy against guessing by frequency, never alone.
# - Held-out patients stay out of pre-training, in the source cohort too.
#
# Guessing codes is only a means. The next chapter asks whether these day vectors predict anything.
#
# ## Exercises
#
# **1.** Check that the trained encoder, like our `attend`, ignores order.

# %% tags=["hide-cell"]
tokens = torch.tensor([[3, 4, 5], [5, 3, 4]])
with torch.no_grad():
    first, second = encoder.network.cpu().pool(tokens, "mask")
torch.allclose(first, second, atol=1e-5)

# %% [markdown]
# **2.** Open the saved encoder with the transformers library, and count its weights. Where are most of them?

# %% tags=["hide-cell"]
from transformers import BertModel

bert = BertModel.from_pretrained(chapter.output_dir / "encoder")
# The table of code embeddings grows with the vocabulary; the layers do not.
{
    "code embeddings": bert.embeddings.word_embeddings.weight.numel(),
    "layers": sum(p.numel() for p in bert.encoder.parameters()),
}

# %% [markdown]
# **3.** BERT for text puts one MASK in the place of each hidden word. Why is a single MASK enough here, however many codes are hidden?
#
# <details><summary>Solution</summary>
#
# Without positions, all MASK slots start from the same vector and attend to the same codes, so they would all give the same output.
# One slot and one softmax therefore serve every hidden code, which is why hiding more codes makes a step cheaper, not dearer.
#
# </details>
#
# ## Further reading
#
# - Agarwal and others (2022), the TransMED paper. The appendix lists [where we depart from it](departures.md).
# - The transformers library documents `BertModel`, layer by layer.
# - The [bibliography](bibliography.md) has full references.
