/** The flags that name an LLM, which `dev` and `build` share. */
import { type Command, InvalidArgumentError } from 'commander'
import { printable } from '../node/system/printable.ts'
import { LlmClient } from '../shared/answer/llm/llm-client.ts'
import { ModelUnclear } from '../shared/answer/llm/llm-error.ts'
import { NearsideError } from '../shared/base/errors.ts'
import {
  LLM_TIMEOUT_MS_MAX,
  type LlmSettings,
  llmHeadersSchema,
  llmSettingsSchema,
} from '../shared/settings/llm.ts'
import { parseWith } from '../shared/wire/parse.ts'
import { durationMs } from './flag-values.ts'

const LISTING_WAIT_MS = 3000

export interface LlmFlags {
  llmUrl?: string
  llmModel?: string
  llmTimeout?: number
  llmHeader?: Record<string, string>
}

function timeoutMs(value: string): number {
  const ms = durationMs(value)
  if (ms <= LLM_TIMEOUT_MS_MAX) return ms
  throw new InvalidArgumentError(`It must be at most ${LLM_TIMEOUT_MS_MAX / 60_000}m.`)
}

function header(line: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name = '', value] = /^([^:]*):(.*)$/s.exec(line) ?? []
  const parsed = llmHeadersSchema.safeParse({ [name.trim()]: value?.trim() })
  if (parsed.success) return { ...earlier, ...parsed.data }
  // Commander would quote the value, which may be a key.
  throw new NearsideError(
    'invalid_request',
    '--llm-header must be "Name: value", in ASCII, and not Host or Connection.',
  )
}

export function addLlmFlags(command: Command): Command {
  return command
    .option('--llm-url <url>', 'an OpenAI-style base URL, ending in /v1; its key is NEARSIDE_LLM_API_KEY')
    .option('--llm-model <name>', 'the model to ask for, if the server lists several')
    .option('--llm-timeout <duration>', "the wait for the LLM's first token (default: 30s)", timeoutMs)
    .option('--llm-header <line>', 'an extra header, as "Name: value"; may be repeated', header)
}

/** Undefined without `--llm-url`. A server that is not up yet is no fault, but one with several models is. */
export async function llmOf(flags: LlmFlags): Promise<LlmSettings | undefined> {
  const { llmUrl: url, llmModel, llmTimeout, llmHeader } = flags
  if (url === undefined) {
    const others = { '--llm-model': llmModel, '--llm-timeout': llmTimeout, '--llm-header': llmHeader }
    const [given] = Object.entries(others).find(([, value]) => value !== undefined) ?? []
    if (given === undefined) return undefined
    throw new NearsideError('invalid_request', `${given} needs --llm-url.`)
  }
  const [fault] = llmSettingsSchema.shape.url.safeParse(url).error?.issues ?? []
  if (fault) throw new NearsideError('invalid_request', `--llm-url ${fault.message}.`)
  const key = process.env.NEARSIDE_LLM_API_KEY || undefined
  const llm = parseWith(llmSettingsSchema, {
    url,
    key,
    model: llmModel || undefined,
    timeoutMs: llmTimeout,
    headers: llmHeader,
  })
  await new LlmClient(llm).model(AbortSignal.timeout(LISTING_WAIT_MS)).catch((error) => {
    if (!(error instanceof ModelUnclear)) return
    const detail = `Which model is meant? ${url} has ${printable(error.choices)}. Name one with --llm-model.`
    throw new NearsideError('invalid_request', detail)
  })
  return llm
}
