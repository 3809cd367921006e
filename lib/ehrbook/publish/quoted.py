"""Results quoted from Agarwal et al., Scientific Reports 12, 10748 (2022).

They come from private records of Stanford Hospital, and none can be recomputed here.
"""

import pandas as pd


def _by_task(rows: dict[str, list[float]]) -> pd.DataFrame:
    tasks = ["stay_3d", "stay_7d", "ventilation_3d", "ventilation_7d"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=tasks)


TABLE_2_AUROC = _by_task(
    {
        "logistic regression": [0.79, 0.74, 0.64, 0.68],
        "BEHRT": [0.68, 0.62, 0.63, 0.66],
        "GRU": [0.84, 0.80, 0.62, 0.72],
        "TransMED": [0.84, 0.80, 0.83, 0.77],
    }
)
TABLE_2_F1 = _by_task(
    {
        "logistic regression": [0.67, 0.68, 0.31, 0.31],
        "BEHRT": [0.43, 0.43, 0.43, 0.20],
        "GRU": [0.77, 0.67, 0.50, 0.51],
        "TransMED": [0.72, 0.73, 0.52, 0.53],
    }
)
TABLE_3_AUROC = _by_task(
    {
        "no transfer": [0.71, 0.72, 0.72, 0.71],
        "source": [0.81, 0.78, 0.79, 0.74],
        "source + target": [0.83, 0.79, 0.84, 0.77],
        "codes only": [0.82, 0.76, 0.81, 0.74],
        "+ risk factors": [0.83, 0.77, 0.79, 0.75],
        "+ demographics": [0.83, 0.77, 0.81, 0.75],
        "+ lab values": [0.83, 0.79, 0.84, 0.77],
    }
)
#: Figure 5: the share of patients who were ventilated.
VENTILATED = pd.Series(
    {
        "male": 0.079,
        "female": 0.043,
        "under 30": 1 / 164,
        "30 to 64": 51 / 883,
        "65 and over": 50 / 614,
    }
)
