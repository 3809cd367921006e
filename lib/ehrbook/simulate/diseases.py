"""What sets one disease apart from another. All rates are per day.

The hospital's figures were fitted to the stay lengths and outcome counts in
`paper.TABLE_1`, and their difficulty was set with logistic regression alone.
"""

from typing import NamedTuple


class Disease(NamedTuple):
    """The dials of `engine.moves`, and how ill patients are when they arrive."""

    #: Mean level on arrival of lungs, circulation, kidneys and inflammation.
    arrival: tuple[float, float, float, float]
    #: Share of patients whose disease is still advancing on arrival.
    advancing: float
    #: Rate at which an advancing disease turns to recovery, and back again.
    turn: float
    relapse: float
    #: Rate at which an advancing disease harms the lungs and the circulation.
    lung_attack: float
    shock_attack: float
    #: Speed of healing, and how much frailty slows it (on a log scale).
    healing: float
    frailty_cost: float
    #: Rates of the decisions and of death, at their reference states.
    discharge: float
    intubation: float
    icu: float
    death: float
    #: Share of intubations that come with a move to intensive care.
    icu_beds: float = 1.0
    #: Share of patients who arrive on a ventilator, at average severity.
    arrives_ventilated: float = 0.0


# fmt: off
DISEASES = {
    "covid": Disease(
        arrival=(1.0, 0.0, 0.2, 1.6), advancing=0.95, turn=0.243, relapse=0.05,
        lung_attack=0.118, shock_attack=0.06, healing=0.62, frailty_cost=0.8,
        discharge=2.0, intubation=1.5, icu=0.02, death=0.0179, icu_beds=0.238,
    ),
    "influenza": Disease(
        arrival=(0.5, 0.0, 0.0, 1.4), advancing=0.25, turn=1.44, relapse=0.01,
        lung_attack=0.114, shock_attack=0.03, healing=1.71, frailty_cost=0.7,
        discharge=2.99, intubation=1.5, icu=0.183, death=0.0141,
    ),
    "pneumonia": Disease(
        arrival=(1.2, 0.3, 0.3, 1.7), advancing=0.5, turn=0.161, relapse=0.01,
        lung_attack=0.106, shock_attack=0.04, healing=0.136, frailty_cost=1.6,
        discharge=0.6, intubation=1.5, icu=0.183, death=0.0141,
    ),
    "ards": Disease(
        arrival=(3.0, 1.0, 0.6, 2.0), advancing=0.8, turn=0.08, relapse=0.01,
        lung_attack=0.343, shock_attack=0.1, healing=0.08, frailty_cost=1.0,
        discharge=1.0, intubation=3.0, icu=0.968, death=0.0141,
    ),
    "other": Disease(
        arrival=(0.1, 0.3, 0.4, 0.6), advancing=0.3, turn=0.8, relapse=0.03,
        lung_attack=0.08, shock_attack=0.12, healing=0.8, frailty_cost=0.25,
        discharge=1.0, intubation=1.0, icu=0.3, death=0.02,
    ),
    # In the ICU population the stay is the time in the unit, so nobody moves to it.
    "critical illness": Disease(
        arrival=(1.4, 0.9, 0.6, 1.4), advancing=0.5, turn=0.75, relapse=0.1,
        lung_attack=0.6, shock_attack=0.4, healing=1.0, frailty_cost=0.4,
        discharge=1.9, intubation=3.0, icu=0.0, death=0.045, icu_beds=0.0,
        arrives_ventilated=0.35,
    ),
    "major surgery": Disease(
        arrival=(1.2, 1.0, 0.3, 1.1), advancing=0.3, turn=1.0, relapse=0.1,
        lung_attack=0.6, shock_attack=0.4, healing=1.3, frailty_cost=0.4,
        discharge=1.9, intubation=3.0, icu=0.0, death=0.015, icu_beds=0.0,
        arrives_ventilated=0.8,
    ),
}
# fmt: on

#: The older diseases, which make up the source cohort, and their shares of it.
SOURCE_DISEASES = {"influenza": 0.26, "pneumonia": 0.65, "ards": 0.09}
