# How the hospital responds to a patient's state. Doses are only there to make names.
#
# A situation applies on each round at which `when` is true. It can see the hidden
# state, the patient's traits, `day` (since admission), `month` (since January 2020),
# and the kind of round: `first`, `morning`, or a `review` of a patient who worsens.
#
# Each entry is "name: chance".
#   condition    Chance that the stay is given the diagnosis; it is entered once.
#   drug         Chance that the patient is prescribed it, then daily while it applies.
#   procedure    Chance at each round.
#   measurement  Chance at each round. These are orders, with no value.
# "Name =123" is the real OMOP concept 123, and "Name <123" is a kind of it.

situations:
  Admission:
    when: first
    procedure: {Initial hospital care: 0.8, Peripheral venous cannulation: 0.6, Electrocardiogram: 0.5, Medication reconciliation: 0.4, Chest X-ray: 0.7}
    measurement: {Urinalysis: 0.35, MRSA screen: 0.3, Blood type and screen: 0.2, Prothrombin time: 0.35, Troponin: 0.25}
  Ward routine:
    when: morning
    drug: {Acetaminophen 325 mg oral: 0.45, Sodium chloride 0.9% 250 mL iv: 0.3, Ondansetron 4 mg iv: 0.12, Senna 8.6 mg oral: 0.15, Potassium chloride 10 mEq oral: 0.12, Famotidine 20 mg oral: 0.12, Melatonin 3 mg oral: 0.1}
    procedure: {Subsequent hospital care: 0.35, Venipuncture: 0.2, Pharmacy review: 0.06}
    measurement: {Magnesium: 0.15, Phosphate: 0.1, Calcium: 0.08}
  Adult care:
    when: not child
    drug: {Enoxaparin 40 mg sc: 0.5, Heparin 5000 units sc: 0.15}
  Child care:
    when: child
    drug: {Ibuprofen 100 mg oral: 0.25, Dextrose 5% in saline 250 mL iv: 0.3, Cholecalciferol 400 units oral: 0.12}
    procedure: {Child life therapy: 0.12, Nasal suction: 0.15}
    condition: {Feeding difficulty: 0.15, Dehydration: 0.2, Otitis media: 0.08, Wheezing: 0.15}
  Chest infection:
    when: respiratory and day < 2
    condition: {Cough: 0.5, Shortness of breath: 0.45, Chest pain: 0.12, Fatigue: 0.2}
    drug: {Guaifenesin 200 mg oral: 0.25, Benzonatate 100 mg oral: 0.12}
    measurement: {Respiratory virus panel: 0.15, Procalcitonin: 0.2, Legionella urinary antigen: 0.08}
  Influenza:
    when: influenza
    condition: {Influenza =4266367: 1, Influenza A <4266367: 0.5, Influenza B <4266367: 0.15, Muscle pain: 0.25}
  Influenza treatment:
    when: influenza and day < 6
    drug: {Oseltamivir 75 mg oral: 0.85, Peramivir 200 mg iv: 0.04}
    measurement: {Influenza RNA: 0.15}
  Pneumonia:
    when: pneumonia
    condition: {Pneumonia =255848: 1, Bacterial pneumonia <255848: 0.35, Aspiration pneumonia <255848: 0.15, Pleural effusion: 0.15}
  Antibiotics:
    when: (pneumonia or ards) and (day < 5 or advancing) or covid and day < 1
    drug: {Ceftriaxone 1 g iv: 0.55, Azithromycin 250 mg oral: 0.4, Ampicillin-sulbactam 1.5 g iv: 0.12, Doxycycline 100 mg oral: 0.1}
    measurement: {Sputum culture: 0.08}
  ARDS:
    when: ards
    condition: {Acute respiratory distress syndrome =4195694: 1}
  COVID-19:
    when: covid
    condition: {COVID-19 =37311061: 1, Loss of smell: 0.15, Diarrhoea: 0.18, Lymphopenia: 0.2}
    procedure: {Airborne isolation: 0.4, Video visit with family: 0.08}
    measurement: {Fibrinogen: 0.15, Interleukin 6: 0.06, SARS-CoV-2 antibody: 0.03}
  COVID-19 in the lungs:
    when: covid and not child and lungs >= 2
    condition: {Pneumonia caused by SARS-CoV-2 <255848: 0.8}
    procedure: {Repositioning to prone: 0.25}
  COVID-19, the first months:
    when: covid and month < 4 and day < 6
    drug: {Hydroxychloroquine 200 mg oral: 0.4}
  COVID-19 antivirals:
    when: covid and month >= 4 and day < 6 and lungs >= 1
    drug: {Remdesivir 100 mg iv: 0.7}
    procedure: {Convalescent plasma transfusion: 0.04}
  Supplements:
    when: covid or frailty >= 5
    drug: {Zinc sulfate 220 mg oral: 0.12, Ascorbic acid 500 mg oral: 0.12}
  Steroids:
    when: (covid and month >= 6 or ards and child) and day < 11 and lungs >= 1
    drug: {Dexamethasone 6 mg oral: 0.8}
  COVID-19 hyperinflammation:
    when: covid and advancing and lungs >= 2 and inflammation >= 3
    drug: {Tocilizumab 400 mg iv: 0.15, Baricitinib 2 mg oral: 0.1}
  Other illness:
    when: other
    condition: {Abdominal pain: 0.25, Urinary tract infection: 0.2, Cellulitis: 0.15, Fracture of femur: 0.1, Appendicitis: 0.08, Syncope: 0.1, Gastrointestinal bleeding: 0.1}
    drug: {Cefazolin 1 g iv: 0.3, Oxycodone 5 mg oral: 0.35, Ketorolac 15 mg iv: 0.15}
    procedure: {Wound care: 0.2, Abdominal CT: 0.08, Laparoscopy: 0.05}
  Low oxygen:
    when: lungs >= 1 and not ventilated
    condition: {Hypoxaemia: 0.4}
    drug: {Albuterol 2.5 mg inhaled: 0.3, Ipratropium 0.5 mg inhaled: 0.12}
    procedure: {Oxygen by nasal cannula: 0.7, Incentive spirometry: 0.12, Continuous pulse oximetry: 0.2}
  Breathlessness:
    when: lungs >= 2
    condition: {Acute respiratory failure =319049: 0.5, Atelectasis: 0.2, Pulmonary oedema: 0.12}
    drug: {Furosemide 20 mg iv: 0.3, Methylprednisolone 40 mg iv: 0.2, Hypertonic saline 4 mL inhaled: 0.12}
    procedure: {Portable chest X-ray: 0.22, Oxygen titration: 0.4, Chest physiotherapy: 0.15, Respiratory therapy assessment: 0.3}
    measurement: {Venous blood gas: 0.15, Natriuretic peptide: 0.06}
  Failing lungs:
    when: lungs >= 3 and not ventilated
    condition: {Respiratory distress: 0.5, Hypercapnia: 0.15}
    procedure: {High-flow nasal oxygen: 0.5, Bilevel positive airway pressure: 0.2, Critical care consultation: 0.2, CT pulmonary angiogram: 0.06}
  On a ventilator:
    when: ventilated
    condition: {Dependence on ventilator: 0.5, Delirium: 0.25, Critical illness myopathy: 0.1}
    drug: {Propofol 200 mg iv: 0.7, Fentanyl 50 mcg iv: 0.7, Midazolam 2 mg iv: 0.3, Dexmedetomidine 200 mcg iv: 0.35, Chlorhexidine rinse 15 mL oral: 0.7, Pantoprazole 40 mg iv: 0.5}
    procedure: {Endotracheal suction: 0.5, Enteral feeding: 0.4, Bronchoscopy: 0.04}
    measurement: {Tracheal aspirate culture: 0.08, Triglycerides: 0.12}
  Rescue on a ventilator:
    when: ventilated and lungs >= 4
    drug: {Cisatracurium 20 mg iv: 0.45, Epoprostenol 0.5 mg inhaled: 0.2}
    procedure: {Prone positioning: 0.3, Lung recruitment manoeuvre: 0.12}
  Weaning:
    when: ventilated and lungs <= 2
    procedure: {Spontaneous breathing trial: 0.6, Sedation hold: 0.4}
  Intensive care:
    when: icu
    procedure: {Critical care: 0.6, Arterial line care: 0.25, Central line care: 0.25, Urinary catheter care: 0.2}
    drug: {Calcium gluconate 1 g iv: 0.2, Magnesium sulfate 2 g iv: 0.3}
    measurement: {Ionised calcium: 0.3}
  Low blood pressure:
    when: circulation >= 1
    condition: {Hypotension: 0.35, Tachycardia: 0.3, Atrial fibrillation: 0.1}
    drug: {Lactated Ringer's 500 mL iv: 0.45, Albumin 12.5 g iv: 0.12}
    procedure: {Cardiac monitoring: 0.3, Echocardiogram: 0.07}
    measurement: {High-sensitivity troponin: 0.12}
  Shock:
    when: circulation >= 2
    condition: {Septic shock: 0.6, Metabolic acidosis: 0.3, Coagulopathy: 0.15}
    drug: {Norepinephrine 4 mg iv: 0.8, Vasopressin 20 units iv: 0.3, Hydrocortisone 50 mg iv: 0.25, Epinephrine 1 mg iv: 0.12}
    procedure: {Central venous catheterisation: 0.15, Arterial catheterisation: 0.15, Red cell transfusion: 0.07}
    measurement: {Central venous oxygen saturation: 0.2, Cortisol: 0.05}
  Kidney injury:
    when: kidneys >= 1
    condition: {Acute kidney injury: 0.5, Hyperkalaemia: 0.12}
    procedure: {Fluid balance chart: 0.2, Renal ultrasound: 0.04}
    measurement: {Urine sodium: 0.07, Urine creatinine: 0.07, Cystatin C: 0.04}
  Kidney failure:
    when: kidneys >= 3
    condition: {Acute tubular necrosis: 0.5, Fluid overload: 0.4}
    drug: {Sevelamer 800 mg oral: 0.35, Sodium bicarbonate 50 mEq iv: 0.3, Bumetanide 1 mg iv: 0.25}
    procedure: {Haemodialysis: 0.35, Nephrology consultation: 0.3}
  Fever:
    when: inflammation >= 2
    condition: {Fever: 0.45, Sepsis: 0.25, Leukocytosis: 0.2}
    drug: {Vancomycin 1 g iv: 0.2, Piperacillin-tazobactam 3.375 g iv: 0.18, Cefepime 1 g iv: 0.12}
    measurement: {Blood culture: 0.15, Sedimentation rate: 0.06, Vancomycin level: 0.06}
  Not responding:
    when: advancing and day >= 1
    drug: {Meropenem 500 mg iv: 0.12, Micafungin 100 mg iv: 0.05}
    procedure: {Infectious disease consultation: 0.14, Chest CT: 0.06, Early warning score review: 0.45}
    measurement: {Fungal antigen: 0.06, Procalcitonin trend: 0.2}
  Deterioration:
    when: review
    procedure: {Rapid response assessment: 0.25, Urgent physician review: 0.4}
  Recovery:
    when: not advancing and not ventilated and day >= 1
    drug: {Amoxicillin-clavulanate 875 mg oral: 0.12, Polyethylene glycol 17 g oral: 0.15}
    procedure: {Mobility training: 0.4, Oxygen weaning trial: 0.2, Diet advancement: 0.15}
  Nearly well:
    when: not advancing and lungs + circulation + inflammation <= 1 and not icu
    procedure: {Home needs assessment: 0.45, Switch to oral treatment: 0.25}
  Going home:
    when: not advancing and lungs + circulation + icu + ventilated == 0 and day >= 1
    procedure: {Walking oxygen test: 0.3, Patient education: 0.3}
  Discharge:
    when: ready
    procedure: {Discharge planning: 0.5, Discharge medication review: 0.3}
  Needs help:
    when: frailty >= 4
    condition: {Muscle weakness: 0.25, Anaemia: 0.25, Hypoalbuminaemia: 0.15}
    drug: {Nutritional supplement 240 mL oral: 0.2, Multivitamin 1 dose oral: 0.15}
    procedure: {Physical therapy: 0.3, Occupational therapy: 0.1, Case management: 0.1}
    measurement: {Serum albumin: 0.1}
  Very frail:
    when: frailty >= 5
    condition: {Malnutrition: 0.3, Dysphagia: 0.25, Pressure injury: 0.15}
    drug: {Thiamine 100 mg oral: 0.15, Glycopyrrolate 1 mg oral: 0.1}
    procedure: {Dietitian assessment: 0.12, Swallowing assessment: 0.08, Pressure area care: 0.18}
    measurement: {Prealbumin: 0.06}
  Near the end of life:
    when: lungs + circulation + kidneys >= 7
    condition: {Multiple organ failure: 0.5}
    drug: {Morphine 2 mg iv: 0.3}
    procedure: {Palliative care consultation: 0.15, Family meeting: 0.2}
  Coronary artery disease:
    when: cad
    condition: {Coronary arteriosclerosis =317576: 0.6, Old myocardial infarction: 0.2}
    drug: {Aspirin 81 mg oral: 0.6, Metoprolol 25 mg oral: 0.4, Clopidogrel 75 mg oral: 0.15}
  Diabetes:
    when: diabetes
    condition: {Type 2 diabetes mellitus =201826: 0.6, Hyperglycaemia: 0.2}
    drug: {Insulin lispro 5 units sc: 0.5, Insulin glargine 10 units sc: 0.25, Metformin 500 mg oral: 0.12}
    measurement: {Fingerstick glucose: 0.35, Haemoglobin A1c: 0.04}
  Hyperlipidemia:
    when: hyperlipidemia
    condition: {Hyperlipidemia =432867: 0.5}
    drug: {Atorvastatin 20 mg oral: 0.45, Rosuvastatin 10 mg oral: 0.12}
  Hypertension:
    when: hypertension and circulation == 0
    condition: {Essential hypertension =320128: 0.6}
    drug: {Amlodipine 5 mg oral: 0.25, Lisinopril 10 mg oral: 0.2, Losartan 25 mg oral: 0.12}
  Obesity:
    when: obesity
    condition: {Obesity =433736: 0.35, Obstructive sleep apnoea: 0.12}
  Smoking:
    when: smoking
    condition: {Nicotine dependence =4209423: 0.25, Chronic obstructive pulmonary disease: 0.12}
    drug: {Nicotine lozenge 2 mg oral: 0.1, Tiotropium 18 mcg inhaled: 0.07}

# Tests with values. A panel is drawn together, with `chance` at each round. A test
# is [its name in measurements.csv, its real OMOP concept id, the concept's name].
panels:
  vital signs:
    chance: 0.9 + 0.1 * first
    tests:
      - [heart rate, 3027018, Heart rate]
      - [systolic pressure, 3004249, Systolic blood pressure]
      - [respiratory rate, 3024171, Respiratory rate]
      - [oxygen saturation, 40762499, Oxygen saturation in Arterial blood by Pulse oximetry]
      - [temperature, 3020891, Body temperature]
  blood count:
    chance: first + morning * (0.1 + 0.06 * burden + 0.5 * covid)
    tests:
      - [white cells, 3000905, "Leukocytes [#/volume] in Blood by Automated count"]
      - [platelets, 3024929, "Platelets [#/volume] in Blood by Automated count"]
      - [neutrophils, 3013650, "Neutrophils [#/volume] in Blood by Automated count"]
      - [lymphocytes, 3004327, "Lymphocytes [#/volume] in Blood by Automated count"]
      - [lymphocyte share, 3037511, Lymphocytes/100 leukocytes in Blood by Automated count]
      - [eosinophil share, 3010457, Eosinophils/100 leukocytes in Blood by Automated count]
  chemistry:
    chance: first + morning * (0.12 + 0.06 * burden + 0.2 * kidneys + 0.4 * covid)
    tests:
      - [sodium, 3019550, "Sodium [Moles/volume] in Serum or Plasma"]
      - [creatinine, 3016723, "Creatinine [Mass/volume] in Serum or Plasma"]
      - [glucose, 3004501, "Glucose [Mass/volume] in Serum or Plasma"]
  liver:
    chance: 0.5 * first + 0.04 + 0.02 * burden + 0.45 * covid
    tests:
      - [alt, 3006923, "Alanine aminotransferase [Enzymatic activity/volume] in Serum or Plasma"]
  inflammation:
    chance: 0.4 * first + 0.04 + 0.05 * inflammation + 0.45 * covid
    tests:
      - [crp, 3020460, "C reactive protein [Mass/volume] in Serum or Plasma"]
  severity markers:
    chance: 0.01 + covid * (0.5 * first + 0.1 + 0.04 * burden)
    tests:
      - [ferritin, 3001122, "Ferritin [Mass/volume] in Serum or Plasma"]
      - [d-dimer, 3051714, "Fibrin D-dimer FEU [Mass/volume] in Platelet poor plasma"]
      - [ldh, 3016436, "Lactate dehydrogenase [Enzymatic activity/volume] in Serum or Plasma"]
  blood gas:
    chance: 0.01 + 0.3 * (lungs >= 3) + 0.5 * ventilated
    tests:
      - [ph, 3019977, pH of Arterial blood]
      - [po2, 3027801, "Oxygen [Partial pressure] in Arterial blood"]
      - [pco2, 3027946, "Carbon dioxide [Partial pressure] in Arterial blood"]

# Long-standing problems, which make the long tail of codes. Each specialty's sites
# are crossed with every finding and every action.
findings: [Inflammation, Benign neoplasm, Cyst, Injury, Congenital anomaly, Scarring]
actions: [Ultrasound, CT, MRI, Biopsy, Examination]
specialties:
  Gastroenterology:
    sites: [oesophagus, stomach, colon, pancreas, small intestine]
    drug: [Omeprazole 20 mg oral, Mesalamine 400 mg oral, Loperamide 2 mg oral, Sucralfate 1 g oral, Pancrelipase 10000 units oral, Metoclopramide 5 mg iv]
    measurement: [Lipase, Amylase, Faecal calprotectin, Clostridioides difficile toxin, Tissue transglutaminase antibody]
  Hepatology:
    sites: [liver, gallbladder, bile duct, portal vein]
    drug: [Lactulose 10 g oral, Rifaximin 550 mg oral, Spironolactone 25 mg oral, Ursodiol 300 mg oral, Entecavir 0.5 mg oral]
    measurement: [Ammonia, Bilirubin, Gamma-glutamyl transferase, Hepatitis B antigen, Hepatitis C antibody]
  Neurology:
    sites: [brain, spinal cord, meninges, peripheral nerve, cerebral artery]
    drug: [Levetiracetam 500 mg oral, Gabapentin 100 mg oral, Baclofen 10 mg oral, Lamotrigine 25 mg oral, Valproate 250 mg oral, Clobazam 10 mg oral]
    measurement: [Levetiracetam level, Valproate level, Vitamin B12, Spinal fluid protein, Spinal fluid glucose]
  Psychiatry:
    condition: [Depression, Anxiety disorder, Bipolar disorder, Insomnia, Attention deficit disorder, Post-traumatic stress disorder]
    procedure: [Psychiatric evaluation, Psychotherapy, Cognitive screening]
    drug: [Sertraline 50 mg oral, Quetiapine 25 mg oral, Trazodone 50 mg oral, Escitalopram 10 mg oral, Lorazepam 0.5 mg oral, Lithium 300 mg oral]
    measurement: [Lithium level, Urine drug screen, Ethanol level, Folate]
  Haematology:
    sites: [bone marrow, spleen, lymph node, thymus]
    drug: [Filgrastim 300 mcg sc, Allopurinol 100 mg oral, Acyclovir 400 mg oral, Hydroxyurea 500 mg oral, Ferrous sulfate 325 mg oral, Folic acid 1 mg oral]
    measurement: [Reticulocytes, Haptoglobin, Uric acid, Serum iron, Blood film]
  Immunology:
    condition: [Antibody deficiency, Transplanted organ, Drug allergy, Food allergy, Systemic lupus, Vasculitis]
    procedure: [Immunoglobulin infusion, Allergy testing, Transplant review]
    drug: [Tacrolimus 1 mg oral, Mycophenolate 250 mg oral, Prednisone 5 mg oral, Valganciclovir 450 mg oral, Sulfamethoxazole-trimethoprim 480 mg oral, Cetirizine 5 mg oral]
    measurement: [Tacrolimus level, Cytomegalovirus DNA, Immunoglobulin G, Complement C3, Antinuclear antibody]
  Endocrinology:
    sites: [thyroid, adrenal gland, pituitary, parathyroid]
    drug: [Levothyroxine 50 mcg oral, Methimazole 5 mg oral, Calcitriol 0.25 mcg oral, Fludrocortisone 0.1 mg oral, Desmopressin 0.1 mg oral]
    measurement: [Thyrotropin, Free thyroxine, Parathyroid hormone, Vitamin D, Serum osmolality]
  Urology:
    sites: [bladder, ureter, urethra, renal pelvis]
    drug: [Tamsulosin 0.4 mg oral, Oxybutynin 5 mg oral, Nitrofurantoin 50 mg oral, Potassium citrate 10 mEq oral, Phenazopyridine 100 mg oral]
    measurement: [Urine culture, Urine protein, Urine cytology, Urine calcium]
  Orthopaedics:
    sites: [hip, knee, shoulder, lumbar spine, ankle, wrist]
    drug: [Tramadol 50 mg oral, Naproxen 250 mg oral, Cyclobenzaprine 5 mg oral, Calcium carbonate 500 mg oral, Methotrexate 2.5 mg oral, Colchicine 0.6 mg oral]
    measurement: [Rheumatoid factor, Creatine kinase, Alkaline phosphatase, Joint fluid cell count]
  Cardiology:
    sites: [mitral valve, aortic valve, pericardium, aorta, myocardium]
    drug: [Apixaban 2.5 mg oral, Warfarin 2 mg oral, Digoxin 0.125 mg oral, Amiodarone 200 mg oral, Carvedilol 6.25 mg oral, Sildenafil 20 mg oral]
    measurement: [Digoxin level, Anti-factor Xa, Lipid panel, Partial thromboplastin time]
  Ear, nose and throat:
    sites: [sinus, larynx, tonsil, middle ear, salivary gland]
    drug: [Fluticasone 50 mcg inhaled, Loratadine 10 mg oral, Montelukast 5 mg oral, Meclizine 12.5 mg oral, Budesonide 0.25 mg inhaled]
    measurement: [Throat culture, Streptococcal antigen, Immunoglobulin E, Epstein-Barr antibody]
  Dermatology:
    sites: [scalp, skin of trunk, skin of leg, skin of face]
    drug: [Hydroxyzine 10 mg oral, Fluconazole 100 mg oral, Diphenhydramine 25 mg oral, Cephalexin 250 mg oral, Valacyclovir 500 mg oral]
    measurement: [Wound culture, Herpes simplex DNA, Skin fungal culture, Serum zinc]
