format: jb-book
root: book/index
parts:
  - caption: Records
    numbered: 1
    chapters:
      - file: book/01_synthetic_ehr
      - file: book/02_cohorts
      - file: book/03_samples
      - file: book/04_baselines
  - caption: Learning from older diseases
    numbered: 1
    chapters:
      - file: book/05_context_pretraining
      - file: book/06_temporal_finetuning
      - file: book/07_transfer
      - file: book/08_interpretation
  - caption: Learning from similar patients
    numbered: 1
    chapters:
      - file: book/09_population_graphs
      - file: book/10_graph_pretraining
  - caption: Real records
    numbered: 1
    chapters:
      - file: book/11_real_icu
      - file: book/12_your_data
  - caption: Appendices
    chapters:
      - file: book/parameters
      - file: book/reading_data
      - file: book/api
      - file: book/departures
      - file: book/speed
      - file: book/limits
      - file: book/glossary
      - file: book/bibliography
