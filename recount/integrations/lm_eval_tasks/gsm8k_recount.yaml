task: gsm8k_recount
dataset_path: openai/gsm8k
dataset_name: main
test_split: test
output_type: generate_until
doc_to_text: "Question: {{question}}\nAnswer:"
doc_to_target: answer
generation_kwargs:
  until: ["Question:"]
  max_gen_toks: 1024
# No filter_list: the judge reads the whole response.
process_results: !function recount.integrations.lm_eval.process_results
metric_list:
  - metric: recount
    aggregation: mean
    higher_is_better: true
metadata:
  version: 1.0
