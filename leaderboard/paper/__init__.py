"""The published results of the BERT-as-a-Judge paper."""
