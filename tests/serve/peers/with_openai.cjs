const { OpenAI } = require("openai");

const [prompt, mode] = process.argv.slice(2);
const tool = {
  name: "get_temperature",
  description: "Get the temperature in a city.",
  parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
  parse: JSON.parse,
  function({ city }) {
    console.log("called with", city);
    return "17 degrees";
  },
};
const messages = [{ role: "user", content: prompt }];
const stream = mode === "streamed";
const request = { model: "local", temperature: 0, stream, messages, tools: [{ type: "function", function: tool }] };
new OpenAI().chat.completions.runTools(request).finalContent().then(console.log);
