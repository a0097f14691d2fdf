import { Answerer } from '../../shared/answer/answerer.ts'
import { SILENT_LOGGER } from '../../shared/base/logger.ts'
import { answerSettingsSchema } from '../../shared/settings/answer.ts'
import { llmSettingsSchema } from '../../shared/settings/llm.ts'
import type { AnswerStep, AnswerTask, Passage } from '../../shared/wire/aggregator.ts'

export const KETTLE_PASSAGES: Passage[] = [
  {
    title: 'Kettles',
    text: 'Hard water leaves a white crust. To descale a kettle, boil water with two spoons of citric acid. Rinse twice.',
    score: 0.8,
  },
  {
    title: 'Teapots',
    text: 'Warm the teapot with water from the kettle. Never put it on the stove.',
    score: 0.7,
  },
  { title: 'Bicycles', text: 'Oil the chain every month.', score: 0.1 },
]

/** A budget that no loaded machine exhausts, for tests that are not about the deadline. */
export const task = (fields: Partial<AnswerTask> = {}): AnswerTask => ({
  tenant: 'elm',
  priority: 'normal',
  remainingMs: 60_000,
  query: 'How do I descale a kettle?',
  passages: KETTLE_PASSAGES,
  ...fields,
})

export function answerer(llms: object[] = [], settings = {}, options = {}) {
  return new Answerer({
    settings: answerSettingsSchema.parse(settings),
    llms: llms.map((llm) => llmSettingsSchema.parse(llm)),
    log: SILENT_LOGGER,
    ...options,
  })
}

export async function collect(stream: AsyncIterable<AnswerStep>) {
  const steps: AnswerStep[] = []
  for await (const step of stream) steps.push(step)
  const start = steps.find((step) => step.step === 'start')
  return {
    steps,
    start,
    generator: start?.generator,
    reasons: start?.degraded.map(({ stage, reason }) => `${stage}:${reason}`),
    text: steps.map((step) => (step.step === 'delta' ? step.text : '')).join(''),
    last: steps.at(-1),
  }
}
