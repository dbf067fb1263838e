const { OpenAI } = require("openai");

const [prompt, mode] = process.argv.slice(2);
const tool = {
  type: "function",
  name: "get_temperature",
  description: "Get the temperature in a city.",
  parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
};
const { responses } = new OpenAI();

function requestResponse(input) {
  const request = { model: "local", temperature: 0, input, tools: [tool] };
  return mode === "whole" ? responses.create(request) : responses.stream(request).finalResponse();
}

async function runExchange() {
  const input = [{ role: "user", content: prompt }];
  const { output } = await requestResponse(input);
  input.push(...output);
  for (const call of output.filter((item) => item.type === "function_call")) {
    console.log("called with", JSON.parse(call.arguments).city);
    input.push({ type: "function_call_output", call_id: call.call_id, output: "17 degrees" });
  }
  console.log((await requestResponse(input)).output_text);
}

runExchange();
