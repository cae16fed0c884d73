"""The OpenAI SDK through Duly's gateway. It needs DULY_URL and DULY_API_KEY, and takes the model from MODEL."""

import os
import time

from openai import OpenAI

from duly import Duly

url, key = os.environ.get("DULY_URL", "http://127.0.0.1:8000"), os.environ["DULY_API_KEY"]
openai = OpenAI(base_url=f"{url}/openai/v1", api_key=key)
duly = Duly(url, api_key=key)


def ask(text, **options):
    messages = [{"role": "user", "content": text}]
    return openai.chat.completions.create(
        model=os.environ.get("MODEL", "gpt-5-mini"), messages=messages, user="mira", **options
    )


ask("I live in Lisbon.")
while not duly.memories.list(user_id="mira"):  # Duly learns in the background. A person would take longer to type.
    time.sleep(0.1)

answer = ask("Which city do I live in?")
print(answer.choices[0].message.content)

duly.feedback(answer.id, "thumbs_down", correction="I moved to Porto.")

for chunk in ask("Which city do I live in?", stream=True):
    print((chunk.choices and chunk.choices[0].delta.content) or "", end="")
