// An agent on the Vercel AI SDK, with its default settings but for its limit on steps:
// `node vercel_agent.mjs chat|responses|messages stream|whole plain|typed TASK`.

import { readFileSync } from "node:fs";
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { Output, generateText, isStepCount, streamText, tool } from "ai";
import { z } from "zod";

// An error of the SDK holds the whole request, which would bury its message.
process.on("uncaughtException", (error) => {
  console.error(error.stack);
  process.exit(1);
});

const [protocol, mode, form, task] = process.argv.slice(2);
const models = {
  chat: openai.chat("gpt-5.5"),
  responses: openai("gpt-6.1-terra"),
  messages: anthropic("claude-opus-5-5"),
};
const bash = tool({
  description: "Run `cat FILE`",
  inputSchema: z.object({ command: z.string(), description: z.string() }),
  execute: ({ command }) => readFileSync(command.replace("cat ", ""), "utf8"),
});
const settings = { model: models[protocol], prompt: task, tools: { bash }, stopWhen: isStepCount(100) };
if (form === "typed") {
  settings.output = Output.object({ schema: z.object({ answer: z.string() }) });
}

const result = mode === "stream" ? streamText(settings) : await generateText(settings);
if (mode === "stream") {
  // The SDK reports a broken stream as one of its parts, and goes on.
  for await (const part of result.fullStream) {
    if (part.type === "error") throw part.error;
  }
}
console.log(form === "typed" ? (await result.output).answer : await result.text);
