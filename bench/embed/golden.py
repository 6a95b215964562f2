"""Write internal/embed/testdata: two tiny models, and sentence-transformers' vectors for tests."""

import json
import string
import tempfile
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

TESTDATA = Path(__file__).parents[2] / "internal" / "embed" / "testdata"
REAL = ["all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"]
TEXTS = [
    "",
    "Will it rain in Seoul tomorrow?",
    "getCustomer_id: don't re-send $1,000.50 (twice)!",
    "Café ÜBER naïve İstanbul",
    "내일 서울 날씨 알려줘",
    "東京の天気は\uff1f \uff71\uff72 ①",
    "tab\there\u00a0zero\u200bwidth \x01bell 😀😀",
    "x" * 120,
    "the weather, then a table; " * 60,
]
PIECES = ["the", "ther", "wea", "rain", "in", "ab", "le", "tomorrowmorningandevening", "서울", "京"]
LETTERS = list(string.ascii_lowercase + string.digits + "?,_$")


def wordpiece() -> Tokenizer:
    tokens = ["[UNK]", "[CLS]", "[SEP]"] + [p + t for t in LETTERS + PIECES for p in ("", "##")]
    vocabulary = {token: i for i, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def unigram() -> Tokenizer:
    pieces = ["▁"] + LETTERS + [p + t for t in PIECES for p in ("", "▁")]
    scored = [(piece, -1.0 - i * 37 % 101 / 10) for i, piece in enumerate(pieces)]
    special = [("<unk>", 0.0), ("<s>", 0.0), ("</s>", 0.0)]
    tokenizer = Tokenizer(models.Unigram(special + scored, unk_id=0))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Nmt(), normalizers.NFKC()])
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    return tokenizer


def save_tiny(name: str, tokenizer: Tokenizer, pooling: str, dtype: torch.dtype) -> str:
    """The sizes are multiples of no vector register, and every weight is large enough to matter."""
    unknown, first, last = (tokenizer.id_to_token(i) for i in range(3))
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{first} $A {last}", special_tokens=[(first, 1), (last, 2)]
    )
    sizes = {"hidden_size": 22, "intermediate_size": 37, "num_attention_heads": 2}
    config = {"vocab_size": tokenizer.get_vocab_size(), "max_position_embeddings": 64}
    model = BertModel(BertConfig.from_dict({**sizes, **config, "num_hidden_layers": 2}))
    torch.manual_seed(1)
    for key, weights in model.named_parameters():
        weights.data.normal_(float(key.endswith("LayerNorm.weight")), 0.25)
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=unknown).save_pretrained(
            folder
        )
        tiny = SentenceTransformer(
            modules=[Transformer(folder, max_seq_length=50), Pooling(22, pooling)]
        )
        tiny.to(dtype).save(str(TESTDATA / name), create_model_card=False)
    return str(TESTDATA / name)


def main() -> None:
    sources = {
        "wordpiece": save_tiny("wordpiece", wordpiece(), "mean", torch.float32),
        "unigram": save_tiny("unigram", unigram(), "cls", torch.float16),
        **{name: f"sentence-transformers/{name}" for name in REAL},
    }
    for name, source in sources.items():
        model = SentenceTransformer(source, device="cpu").float()
        with (TESTDATA / f"{name}.jsonl").open("w", encoding="utf-8") as out:
            for text in TEXTS:
                vector = [round(float(x), 4) for x in model.encode(text, normalize_embeddings=True)]
                print(json.dumps({"text": text, "vector": vector}, separators=(",", ":")), file=out)


if __name__ == "__main__":
    main()
