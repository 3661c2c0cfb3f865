"""dslim/bert-base-NER as a tagger of words. The model is downloaded from the Hugging Face hub on first use."""

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

NAME = "dslim/bert-base-NER"

tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForTokenClassification.from_pretrained(NAME).eval()


@torch.inference_mode()
def tag(batch):
    sentences = [list(words) for words in batch["tokens"]]
    encoded = tokenizer(sentences, is_split_into_words=True, padding=True, return_tensors="pt")
    best = model(**encoded).logits.argmax(-1).tolist()
    # A word takes the tag of its first piece.
    return [
        [model.config.id2label[best[row][encoded.word_to_tokens(row, word).start]] for word in range(len(words))]
        for row, words in enumerate(sentences)
    ]
