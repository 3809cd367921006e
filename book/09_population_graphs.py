# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What do similar patients tell us?
#
# A woman of 74 comes to a memory clinic because she keeps missing appointments.
# Is this normal ageing, a mild impairment, or Alzheimer's disease?
# An experienced doctor does not read her test results in isolation.
# The doctor remembers other patients who looked like her.
#
# A *population graph* gives a model that memory.
# Each patient is a node, linked to the most similar others.
# Following Pellegrini, Kazi and Navab (2022), in this chapter we
#
# - define "similar", and build the graph;
# - let a transformer attend across patients, guided by that graph;
# - test whether the graph earns its place, and see how it can leak the future.
#
# All patients here are synthetic.
# They show how the method works, and nothing about how well it works in a clinic.

# %% tags=["parameters"]
profile = "book"  # quick, book or paper
seed = 0  # controls every random draw
output_dir = "results/09_population_graphs"  # where results are written
k = 5  # how many neighbours each patient links to
rerun = False  # compute the recorded experiments afresh

# %%
import ehrbook as eb
from ehrbook.publish import Chapter, interval, say, show_source, verdict
from ehrbook.publish.parameters import flag, whole

chapter = Chapter(globals(), k=whole(1, 50), rerun=flag)

# %%
import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csgraph

from ehrbook import plots
from ehrbook.plots import graphs as draw
from ehrbook.popgraph import NodeScaler, graphormer, link, similarity
from ehrbook.popgraph.graph import deal, neighbours
from ehrbook.popgraph.paths import shortest_paths
from ehrbook.publish import graph_study as studies
from ehrbook.publish.recordings import recorded
from ehrbook.simulate.clinic import DIAGNOSES

# %% [markdown]
# ## The memory clinic
#
# Each patient has one visit and twelve features, of three kinds.
#
# - **Who they are:** age, sex, and how many copies they carry of APOE4, a gene variant that raises the risk of Alzheimer's disease.
# - **Four test scores.** `cdr_sb` rates daily life from an interview, and `adas11` counts errors in thinking tasks; higher is worse. `mmse` is a short quiz, and `ravlt_immediate` counts remembered words; higher is better.
# - **Five numbers from brain scans:** the volumes of four parts that shrink with the disease, and `fdg`, how much sugar the brain burns.
#
# A *study* holds the samples, split into training, validation and test patients.
# Here are the first three training patients.

# %%
clinic = studies.clinic_study(chapter, seed)
patients = clinic.train.statics
patients.head(3).T

# %% [markdown]
# ## Who is similar?
#
# Years, genes and cubic millimetres cannot be subtracted from each other.
# So each kind of feature gets a similarity of its own, between 0 and 1, and we average the three.
# With $\Delta$ for the difference between two patients and $\sigma$ for the logistic function,
#
# $$S_\text{who} = \frac{[\text{same sex}] + [\text{same APOE4}] + [\,|\Delta\,\text{age}| \le 2\,]}{3},$$
#
# $$S_\text{scores} = 1 - \frac{\lVert \Delta\,\text{scores} \rVert}{\text{the largest possible}}, \qquad S_\text{scans} = 1 - \sigma\big(\lVert \Delta\,\text{scans} \rVert\big).$$
#
# Scores are counted in their smallest steps, scans are scaled to run from 0 to 1, and a missing value is skipped.
# Let us compare the first patient with everyone, by hand.

# %%
first = patients.iloc[0]
same = (patients[["sex", "apoe4"]] == first[["sex", "apoe4"]]).sum(axis=1)
who = (same + ((patients.age - first.age).abs().round(1) <= 2)) / 3

steps = patients[["cdr_sb", "adas11", "mmse", "ravlt_immediate"]]
steps = steps / [0.5, 1, 1, 1]
apart = np.linalg.norm(steps - steps.iloc[0], axis=1)
scores = 1 - apart / np.linalg.norm(steps.max() - steps.min())

scans = patients.loc[:, "hippocampus":"fdg"]
gaps = ((scans - scans.iloc[0]) / (scans.max() - scans.min())).fillna(0)
scanned = 1 - 1 / (1 + np.exp(-np.linalg.norm(gaps, axis=1)))

by_hand = ((who + scores + scanned) / 3).drop(0).nlargest(k)

# %% [markdown]
# The library knows no column by name.
# It takes text as categories, numbers that move in steps as scores, and other numbers as measures; the design adds that ages match `within` two years.
# `link` points each patient to the $k$ most similar others and returns a torch-geometric graph.
# It should choose the neighbours that we did.

# %%
design = replace(clinic.design, k=k)
scaler = NodeScaler.fit(clinic.train, design)
graph = link(scaler.transform(clinic.train), scaler, design)

assert set(neighbours(graph)[0]) == set(by_hand.index)
diagnosis = np.array(DIAGNOSES)[clinic.train.labels]
shown = patients[["age", "sex", "apoe4", "cdr_sb", "mmse"]]
shown.assign(diagnosis=diagnosis).loc[[0, *by_hand.index]]

# %% [markdown]
# The first row is our patient, and the rest are the neighbours.
# No diagnosis was used to find them.
# If the graph is any good, linked patients will often share one all the same, so look for patches of one colour.

# %% tags=["remove-input"]
edges, labels = graph.edge_index.numpy(), clinic.train.labels
plots.show(
    draw.plot_graph(edges, labels, DIAGNOSES),
    "The training patients of the synthetic memory clinic. Lines join each "
    "patient to the nearest neighbours; position has no other meaning.",
    alt="A network of several hundred patients in loose clusters, each "
    "marked with one of three diagnoses.",
)
agree = (labels[edges[0]] == labels[edges[1]]).mean()
chance = ((np.bincount(labels) / len(labels)) ** 2).sum()
sex = patients.sex.to_numpy()
say(f"""
    Of all links, {agree:.0%} join two patients with the same diagnosis, where random links would give {chance:.0%}.
    But {(sex[edges[0]] == sex[edges[1]]).mean():.1%} join two of the same sex.
    The formula rewards a match in sex or genes heavily, and that shapes the clusters.
    A graph is a modelling choice, and not a fact about the patients.
""")

# %% [markdown]
# ## Similar in intensive care
#
# Our second data set is an intensive care unit (ICU).
# From the first 24 hours, we predict whether a stay will last more than three days.
# There are 56 measurements, such as heart rate and blood tests, taken at irregular hours.
# Each is standardised and summed up by four numbers $q_f$: its mean, standard deviation, minimum and maximum.
# Then
#
# $$S = 1 - \sigma\Big(\operatorname{mean}_f \lVert \Delta q_f \rVert\Big).$$

# %% tags=["remove-input"]
show_source(similarity.series_similarity)

# %% [markdown]
# Comparing everyone with everyone costs the square of the population.
# So patients are dealt at random into groups of about 500, and each group gets its own graph.
# Time and memory then grow only in step with the number of patients.
#
# ## Attention across patients
#
# The network first *embeds* each patient as one vector.
# Categories are looked up in tables and numbers pass through a linear layer.
# Hourly measurements and treatments each pass through a small transformer, the *time encoder*, whose outputs are averaged.
#
# Then comes a transformer in which the tokens are patients.
# Plain attention would ignore the graph, so the *Graphormer* (Ying and others, 2021) adds two terms to the logit with which patient $i$ attends to patient $j$:
#
# $$a_{ij} = \frac{q_i \cdot k_j}{\sqrt{d}} + b[\ell_{ij}] + \frac{1}{\ell_{ij}} \sum_{p=1}^{\ell_{ij}} E(e_p)\, W_p .$$
#
# Here $\ell_{ij}$ is the number of hops on a shortest path from $i$ to $j$, and $b$ holds a learned number for each distance.
# The last term walks along that path: $E$ embeds the similarity on each edge $e_p$, and $W_p$ weighs it by its position.
# Patients with no path of up to 20 hops between them still attend to each other, under a bias of their own.
# Two smaller parts complete the model.
# Each patient's vector is told how many links arrive and leave, and a *virtual node*, which stands for nobody, is open to everyone.
#
# The hops are ordinary shortest paths, which we can check with SciPy.

# %%
adjacency = np.zeros((graph.num_nodes, graph.num_nodes))
adjacency[tuple(graph.edge_index.numpy())] = 1
by_scipy = csgraph.shortest_path(adjacency, unweighted=True)

paths = shortest_paths(graph)
hops = paths.hops()[1:].numpy()  # row 0 is the virtual node
assert (hops == np.where(by_scipy <= 20, by_scipy, -1)).all()

# %% [markdown]
# Written naively, the path term needs a tensor of patients × patients × hops × heads: 40 million numbers at the paper's sizes, in every training step.
# But a shortest path is a shorter one with one more edge.
# So the library adds one `step` to the `total` of the `parent` path, and gets the same sums for one addition a pair.

# %% tags=["remove-input"]
show_source(graphormer.StructuralBias.forward)

# %% [markdown]
# Now we train the network on the clinic, from random weights, and look at the bias that it has learned.

# %%
model = chapter.fit(clinic.scratch(k=k), clinic.train, clinic.validation)

with torch.no_grad():
    bias = model.network.backbone.bias(paths).cpu()[0, 1:, 1:].numpy()

# %% tags=["remove-input"]
plots.show(
    draw.plot_bias(hops, bias),
    "Hops between all pairs of training patients, and the bias that the first "
    "attention head adds for them. Patients are sorted so that linked ones "
    "lie close together.",
    alt="Two square heat maps with the same pattern of blocks: the number of "
    "hops on the left and the learned bias on the right.",
)
factor = np.exp(bias[hops == 1].mean() - bias[hops != 1].mean())
say(f"""
    In this head, the bias multiplies the attention to a direct neighbour by {factor:.2f}, compared with other patients.
    {"That is close to 1: the bias starts near zero, and a short training has barely moved it." if 2 / 3 < factor < 1.5 else "So the graph changes whom this head listens to."}
""")

# %% [markdown]
# ## Scoring a new patient
#
# In the paper, test patients join the graph together and attend to each other.
# A patient's score then depends on who else came in that day.
# Here a new patient is a *visitor*, who links and attends to one fixed group of training patients, while nobody attends to the visitor.
# We save the model, load it, and check that one patient alone gets the same probabilities as in a crowd.

# %%
with tempfile.TemporaryDirectory() as folder:
    model.save(folder)
    loaded = eb.load_model(folder)

alone = loaded.predict(clinic.test.take([0])).filter(like="score")
in_a_crowd = model.predict(clinic.test).filter(like="score").head(1)
assert np.allclose(alone, in_a_crowd, atol=1e-5)
alone.set_axis(DIAGNOSES, axis=1)

# %% [markdown]
# This has a price.
# **A saved graph model contains the features of its reference group**, up to 500 training patients.
# It stores no ids, dates or labels, but a row of ages and test results can still identify a person.
# Guard the saved folder as you guard the records.
#
# Whom did that patient attend to?

# %%
attention = loaded.attention(clinic.test, 0)

# %% tags=["remove-input"]
plots.show(
    draw.plot_attention(attention),
    "The attention of one synthetic test patient, averaged over layers and "
    "heads. Each dot is a training patient.",
    alt="A strip of dots for each number of hops, at the height of the "
    "attention that each training patient receives.",
)
near = attention.attention[attention.hops == 1].sum()
say(f"""
    The direct neighbours receive {near:.1%} of the attention; an even spread would give them {k / len(attention):.1%}.
    Attention shows where the network looked, and not why it decided.
""")

# %% [markdown]
# ## Does the graph earn its place?
#
# A model with a graph can score well without the graph helping at all.
# To find out, we change one thing at a time, and tune every version alike.
#
# - **No graph:** the same embedding and depth, but each patient is alone.
# - **Shuffled edges:** the same Graphormer, with links to random patients.
# - **GCN** and **GAT**, from torch-geometric: a patient hears only its neighbours, averaged or weighted by attention.


# %%
def controls(study, k):
    return {
        "Graphormer": study.scratch(k=k),
        "no graph": study.scratch(backbone="none"),
        "shuffled edges": study.scratch(k=k, edges="shuffled"),
        "GCN": study.scratch(k=k, backbone="gcn"),
        "GAT": study.scratch(k=k, backbone="gat"),
    } | study.baselines()


board = chapter.scoreboard(clinic.name)
clinic.score(board, controls(clinic, k), shares=[0.1, 1])
board.save()
board.table(columns="n_labels").add_suffix(" labels")

# %% [markdown]
# These are test AUROCs in the synthetic clinic, averaged over the three diagnoses, with 95% intervals.
# *True risk* is the simulator's own probability, which no model can beat on average.
#
# One split is thin evidence, so we repeat the experiment on freshly simulated clinics and ICUs, with more versions.
# A graph that is ignored cannot help, so the *strong bias* version starts out with most of its attention on direct neighbours.
# The leaky versions are the subject of the next section.


# %%
def more_controls(study):
    return controls(study, k=5) | {
        "strong bias": studies.StrongBiasModel(**vars(study.scratch())),
        "k = 2": study.scratch(k=2),
        "k = 20": study.scratch(k=20),
        "test patients see each other": study.scratch("published"),
    }


def icu_controls(study):
    scaler = NodeScaler.fit(study.train, study.design)
    future = {"summaries": studies.whole_stay_summaries(study.samples, scaler)}
    plain, gcn = vars(study.scratch()), vars(study.scratch(backbone="gcn"))
    return more_controls(study) | {
        "no time encoder": study.scratch(time_layers=0),
        "leaky Graphormer": studies.LeakyGraphModel(**future, **plain),
        "leaky strong bias": studies.LeakyStrongBiasModel(**future, **plain),
        "leaky GCN": studies.LeakyGraphModel(**future, **gcn),
    }


# %%
seeds = [seed + repeat for repeat in range(chapter.pick(2, 3, 10))]


def repeated():
    board = chapter.scoreboard("")
    for seed in seeds:
        study = studies.clinic_study(chapter, seed)
        study.score(board, more_controls(study), shares=[0.1, 1])
        study = studies.icu_study(chapter, seed)
        study.score(board, icu_controls(study), shares=[0.1, 1])
    return board.results


command = "papermill book/09_population_graphs.ipynb out.ipynb -p rerun true"
results = recorded(
    chapter,
    "graph_controls",
    repeated,
    rerun=rerun,
    seeds=seeds,
    command=command,
)

# %% tags=["remove-input"]
gain = {
    name: studies.gains(rows, over="Graphormer")
    for name, rows in results.groupby("dataset", sort=False)
}
honest = {n: g[~g.index.str.startswith("leaky")] for n, g in gain.items()}
plots.show(
    draw.plot_differences(honest, "the Graphormer"),
    "Each version against the Graphormer, all trained from scratch on "
    "synthetic patients. Means over 10% and 100% of the labels, with 95% "
    "intervals over seeds. Left of the line, the change hurts.",
    alt="Two panels of points with horizontal intervals, one row for each "
    "version of the model. The text below gives the main values.",
)
for name, table in gain.items():
    alone, shuffled = table.loc["no graph"], table.loc["shuffled edges"]
    strong, top = table.loc["strong bias"], honest[name].value.idxmax()
    say(f"""
        **In the {name},** removing the graph changes the AUROC by {interval(alone, 1, signed=True)} points, and shuffling its edges by {interval(shuffled, 1, signed=True)}.
        {verdict(alone, "The network is better off without the graph.", "Attending to other patients helps.", "There is no evidence that the graph helps.")}
        {verdict(shuffled, "Random links even beat the chosen ones.", "It matters who the neighbours are.", "Random links cannot be told from chosen ones.")}
        Making the network listen to its neighbours from the start changes it by {interval(strong, 1, signed=True)}.
        The rival that does best is *{top}*, at {interval(table.loc[top], 1, signed=True)}.
    """)

# %% [markdown]
# Our network is smaller than the paper's and trains for less long, so this does not settle the matter.
# But there is a reason not to expect much.
# The edges are computed from features that the patient's own node already holds, and the neighbours bring no labels with them.
# So the graph adds no information about a patient; at best it makes the same information easier to learn from.
# Our simulated patients are also independent of each other.
# Edges that carry something new, such as kinship or a shared ward during an outbreak, would be another matter.
#
# ## How this goes wrong
#
# The edges *do* add information if they are computed from something that the model must not know.
# The authors' code summarises each patient's whole stored stay, and only afterwards crops the features to 24 hours.
# A patient who is still very ill on day five is then linked to others who were.
#
# The simplest graph model shows the effect: predict each label as the mean of the neighbours' labels.


# %%
def neighbour_vote(nodes, samples):
    vote = np.empty(len(samples))
    rng = np.random.default_rng(seed)
    for rows in deal(samples.index.patient_id, icu.design.group_size, rng):
        graph = link(nodes.take(rows), scaler, replace(icu.design, k=k))
        vote[rows] = samples.labels[rows][neighbours(graph)].mean(1)
    return samples.index.assign(score=vote)


icu = studies.icu_study(chapter, seed)
scaler = NodeScaler.fit(icu.train, icu.design)
first_day = scaler.transform(icu.train)
summaries = studies.whole_stay_summaries(icu.train, scaler)
whole_stay = studies.with_summaries(first_day, icu.train, summaries)
votes = [neighbour_vote(nodes, icu.train) for nodes in (first_day, whole_stay)]

# %% tags=["remove-input"]
fair, leaky = (eb.evaluate(vote, ["auroc"]).iloc[0] for vote in votes)
in_icu = results[results.dataset == "synthetic ICU"]
faked = {
    name: studies.gains(in_icu, over=name).loc[f"leaky {name}"]
    for name in ("Graphormer", "strong bias", "GCN")
}
changes = [f"*{n}* by {interval(g, 1, signed=True)}" for n, g in faked.items()]
worst = max(faked.values(), key=lambda change: change.low)
say(f"""
    With edges from the first day, the vote has an AUROC of {interval(fair)}.
    With edges from the whole stay it has {interval(leaky)} (synthetic).

    The networks see no neighbour's label, so the future can reach them only through who is linked, and how closely.
    In the repeated experiment, leaky edges change the AUROC of {", ".join(changes)} points.
    {"Any such gain is fake, although every feature of every node is honest." if worst.low > 0 else "None of them gains clearly, but a leak that one model fails to use is still a leak."}
    How much this affects the published results is unknown.
""")

# %% [markdown]
# The library crops first: edges, like features, are computed from a sample's own windows.
#
# ## Summary
#
# - A population graph links each patient to the $k$ most similar others. "Similar" is a choice, and it decides what the graph can show.
# - The Graphormer lets every patient attend to every other, with a learned bias for distance and path.
# - A new patient visits a fixed group of training patients. The score does not depend on who else is scored, and the saved model holds patient data.
# - Only controls can show that a graph helps: take it away, and shuffle it.
# - Edges are inputs. They obey the same time rules as features.
#
# ## Exercises
#
# **1.** Every patient has $k$ outgoing links. How many *incoming* links can a patient have? Find the fewest and the most.

# %% tags=["hide-cell"]
# Typical patients are many people's neighbour, and unusual ones nobody's.
int(graph.in_degree.min()), int(graph.in_degree.max())

# %% [markdown]
# **2.** What share of the pairs in the clinic's graph has no path? Predict how it changes with $k$, then check.

# %% tags=["hide-cell"]
clinic_scaler = NodeScaler.fit(clinic.train, design)
nodes, no_path = clinic_scaler.transform(clinic.train), {}
for n in (1, 2, 5, 20):
    linked = link(nodes, clinic_scaler, replace(design, k=n))
    no_path[n] = (shortest_paths(linked).hops()[1:] < 0).float().mean().item()
pd.Series(no_path).rename_axis("k").to_frame("no path")

# %% [markdown]
# **3.** A colleague adds "has the same diagnosis" to the similarity, for training patients only. What happens?
#
# <details><summary>Solution</summary>
#
# In training, a patient's neighbours now share its label, so the network learns to trust them far too much.
# A new patient has no diagnosis yet and gets worse neighbours, so the model does worse just where it matters.
# If the test patients were linked by diagnosis as well, the score would be excellent and meaningless.
#
# </details>
#
# ## Further reading
#
# - Pellegrini, Kazi and Navab (2022), *Unsupervised pre-training on patient population graphs for patient-level predictions*, arXiv:2203.12616.
# - Ying and others (2021), *Do transformers really perform badly for graph representation?*, which introduces the Graphormer.
