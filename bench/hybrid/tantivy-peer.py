"""Reads {"texts", "questions"} on one line, then answers each further line with the milliseconds that a question took."""
import json
import sys
import time

import tantivy

given = json.loads(sys.stdin.readline())
schema = tantivy.SchemaBuilder()
schema.add_text_field("text", tokenizer_name="en_stem", index_option="freq")
index = tantivy.Index(schema.build())
writer = index.writer(500_000_000, 1)
for text in given["texts"]:
    writer.add_document(tantivy.Document(text=text))
writer.commit()
index.reload()
searcher = index.searcher()
for _ in sys.stdin:
    started = time.perf_counter()
    for question in given["questions"]:
        searcher.search(index.parse_query(question, ["text"]), 100, count=False)
    print(1000 * (time.perf_counter() - started) / len(given["questions"]), flush=True)
