"""Time the embedded model against plain `generate` on the same prompts. The questions are model-written."""

import asyncio
import time

import psutil
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from hdsp_agent.llm.local import local_model
from hdsp_agent.llm.local.client import CPU_MODEL
from hdsp_agent.llm.model import Request
from hdsp_agent.protocol.messages import UserMessage

SYSTEM = (
    "You are a pandas expert. Answer with one short Python code block. "
    "Use the existing DataFrame `df`. Print the result."
)
COLUMNS = """Columns of df:
- 'species' (text): Adelie, Gentoo, Chinstrap
- 'island' (text): Torgersen, Biscoe, Dream
- 'bill_length_mm' (number)
- 'flipper_length_mm' (number)
- 'body_mass_g' (number)
- 'sex' (text): male, female
"""
QUESTIONS = [
    "What is the mean body mass of each species?",
    "How many penguins live on Biscoe?",
    "What is the correlation between flipper length and body mass, rounded to 2 decimals?",
    "Which species has the longest median bill?",
    "How many values are missing in each column?",
    "What share of female penguins weigh more than 4000 g?",
]
PREFILL = "```python\n# df is already loaded\n"
LIMIT = 90


def clocks():
    processes = [psutil.Process(), *psutil.Process().children()]
    return time.monotonic(), sum(sum(process.cpu_times()[:2]) for process in processes)


def main():
    tokenizer = AutoTokenizer.from_pretrained(CPU_MODEL)
    network = AutoModelForCausalLM.from_pretrained(CPU_MODEL, dtype=torch.float32)
    model = local_model(CPU_MODEL, device="cpu", context_window=None)

    def plain(text):
        chat = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
        rendered = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        prompt = tokenizer(rendered + PREFILL, return_tensors="pt")
        tokens = network.generate(**prompt, do_sample=False, max_new_tokens=LIMIT)[0]
        return PREFILL + tokenizer.decode(tokens[prompt.input_ids.shape[1] :], skip_special_tokens=True)

    def embedded(text):
        options = {"max_output_tokens": LIMIT, "stop_after_code": True, "prefill": PREFILL}
        request = Request(SYSTEM, [UserMessage(text=text)], **options)
        return asyncio.run(model.complete(request, lambda progress: None)).message.text

    embedded("Hi")  # Loading is timed on neither side.
    wall, cpu, same = {plain: 0, embedded: 0}, {plain: 0, embedded: 0}, 0
    for question in QUESTIONS:
        replies = []
        for answer in (plain, embedded):
            before = clocks()
            replies.append(answer(f"{COLUMNS}\nQuestion: {question}"))
            after = clocks()
            wall[answer] += after[0] - before[0]
            cpu[answer] += after[1] - before[1]
        same += replies[0].startswith(replies[1])
        print(*map(repr, replies), sep="\n")
    for name, spent in (("wall", wall), ("CPU", cpu)):
        print(
            f"{name}: {spent[embedded]:.1f} s / {spent[plain]:.1f} s = {spent[embedded] / spent[plain]:.2f}"
        )
    print(f"same code: {same} of {len(QUESTIONS)}")


if __name__ == "__main__":
    main()
