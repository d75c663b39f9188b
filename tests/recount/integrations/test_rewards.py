import pickle

import numpy as np
import pytest

from recount import Reason, RecountError, Verdict
from recount.integrations.rewards import RecountReward, compute_score
from tests.manual import run_python_examples


def test_manual_examples_run():
    assert run_python_examples("integrations.md")["rewards"] == [1, 0]


def test_uncertain_verdict_earns_nothing_by_default():
    verdict = Verdict(0.8, Reason.JUDGED, uncertain=True)
    assert RecountReward().get_reward(verdict) == 0
    assert RecountReward(uncertain_reward=0.25).get_reward(verdict) == 0.25
    assert RecountReward(uncertain_reward=None).get_reward(verdict) == 1


def test_chat_messages_and_blank_references():
    reward = pickle.loads(pickle.dumps(RecountReward()))
    prompts = [[{"role": "user", "content": "What is 6 * 7?"}]] * 3
    completions = [[{"role": "assistant", "content": f"Answer: {number}"}] for number in (42, 42, 41)]
    rewards = reward(prompts, completions, ground_truth=["42", None, "42"], completion_ids=[[1]] * 3)
    assert rewards == [1, None, 0]


def test_invalid_arguments_raise():
    with pytest.raises(RecountError, match="The columns are: total"):
        RecountReward()(["q"], ["1"], total=["1"])
    with pytest.raises(RecountError, match="answer has 2 items, but completions has 1"):
        RecountReward()(["q"], ["1"], answer=["1", "2"])
    with pytest.raises(RecountError, match="threshold"):
        RecountReward(threshold=50)


def test_verl_arguments():
    arguments = {"data_source": "x", "solution_str": "Answer: 104", "reward_router_address": None}
    assert compute_score(**arguments, ground_truth="100") == 0
    assert compute_score(**arguments, ground_truth="100", tolerance="5%") == 1
    assert (
        compute_score(**arguments, ground_truth={"target": np.array(["104"])}, extra_info={"index": 1}) == 1
    )


@pytest.mark.slow
def test_grpo_trains_a_tiny_model(import_extra, tmp_path):
    trl = import_extra("trl")
    import torch
    from datasets import Dataset
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    vocabulary = {token: index for index, token in enumerate(["<eos>", "1", "2", "3"])}
    backend = Tokenizer(models.WordLevel(vocabulary, unk_token="1"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<eos>", pad_token="<eos>")
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=4, bos_token_id=0, eos_token_id=0, **sizes))
    initial_weights = model.lm_head.weight.detach().clone()
    config = trl.GRPOConfig(
        str(tmp_path),
        max_steps=3,
        per_device_train_batch_size=8,
        num_generations=8,
        max_completion_length=1,
        learning_rate=0.01,
        logging_steps=1,
        use_cpu=True,
        bf16=False,
        save_strategy="no",
        report_to="none",
    )
    dataset = Dataset.from_dict({"prompt": ["What is 1 + 1?"] * 4, "solution": ["2"] * 4})
    trainer = trl.GRPOTrainer(model, RecountReward(), config, dataset, processing_class=tokenizer)
    trainer.train()

    steps = [entry for entry in trainer.state.log_history if "reward" in entry]
    assert len(steps) == 3 and 0 < sum(entry["reward"] for entry in steps) < 3
    assert all(entry["recount/uncertain"] == 0 for entry in steps)
    assert not torch.equal(model.lm_head.weight, initial_weights)
