export { type ManagerOptions, managerAgent } from "./manager.js";
export type { Model, ModelCall, ModelMessage, ModelPart, ModelReasoning, ModelRequest } from "./model.js";
export { type OpenAiModelOptions, openAiModel } from "./openai-model.js";
export { scriptedAgent } from "./scripted.js";
