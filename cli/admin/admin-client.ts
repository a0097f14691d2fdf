import { resourcePath } from '../../shared/client/resource-path.ts'
import {
  type Call,
  send,
  sendForJson,
  sendUntilApplied,
  type TransportOptions,
} from '../../shared/client/transport.ts'
import type { Status, TenantSettings, TenantStatus } from '../../shared/wire/admin.ts'
import type { ImportPlan, ImportRequest } from '../../shared/wire/backup.ts'
import type { Change, ChangesResponse } from '../../shared/wire/changes.ts'
import type { Verification, VerifyRequest } from '../../shared/wire/integrity.ts'
import type { CompareRequest, CompareResponse, RolloutStep } from '../../shared/wire/rollout.ts'
import { resolveTarget, type Target, type TargetOptions } from '../target.ts'
import { responseLines } from './response-lines.ts'

const RETRIES = 5

/** Ingest's routes for operators. */
export class AdminClient {
  readonly target: Target
  readonly #options: TransportOptions

  private constructor(target: Target) {
    this.target = target
    this.#options = { token: target.token, retries: RETRIES }
  }

  /** `--tenant` is left out: an admin's token reaches every tenant, whichever it names. */
  static async open({ tenant: _any, ...options }: TargetOptions): Promise<AdminClient> {
    return new AdminClient(await resolveTarget(options, { tier: 'ingest', scopes: ['admin'] }))
  }

  status(): Promise<Status> {
    return this.#json('GET', '/v1/status')
  }

  tenant(tenant: string): Promise<TenantStatus> {
    return this.#json('GET', tenantPath('tenants', tenant))
  }

  setTenant(tenant: string, settings: TenantSettings): Promise<{ tenant: string; writeToken: string }> {
    return this.#json('PUT', tenantPath('tenants', tenant), settings)
  }

  switchTenant(tenant: string, step: RolloutStep): Promise<{ tenant: string; writeToken: string }> {
    return this.#json('POST', tenantPath(step, tenant))
  }

  compare(tenant: string, request: CompareRequest): Promise<CompareResponse> {
    return this.#json('POST', tenantPath('compare', tenant), request)
  }

  deleteTenant(tenant: string): Promise<{ tenant: string; writeToken: string }> {
    return this.#json('DELETE', tenantPath('tenants', tenant))
  }

  planImport(request: ImportRequest): Promise<ImportPlan> {
    return this.#json('POST', '/v1/import', request)
  }

  restoreSettings(tenant: string, settings: TenantSettings): Promise<{ tenant: string; writeToken: string }> {
    return this.#json('PUT', tenantPath('import', tenant), settings)
  }

  restore(tenant: string, changes: readonly Change[], overwrite: boolean): Promise<ChangesResponse> {
    const path = tenantPath('import', tenant)
    return this.#json('POST', `${path}${path.includes('?') ? '&' : '?'}overwrite=${overwrite}`, { changes })
  }

  /** Resolves when everything that the tenant was sent is applied. */
  async waitForWrites(tenant: string): Promise<void> {
    await sendUntilApplied(this.#call('POST', tenantPath('import', tenant)), this.#options)
  }

  /** The backup's lines. */
  async export(tenant: string | undefined): Promise<AsyncIterable<string>> {
    const query = tenant === undefined ? '' : `?${new URLSearchParams({ tenant })}`
    return responseLines(await send(this.#call('GET', `/v1/export${query}`), this.#options))
  }

  async *verify(request: VerifyRequest): AsyncGenerator<Verification> {
    const response = await send(this.#call('POST', '/v1/verify', request), this.#options)
    for await (const line of responseLines(response)) yield JSON.parse(line)
  }

  #json<Body>(method: Call['method'], path: string, body?: unknown): Promise<Body> {
    return sendForJson(this.#call(method, path, body), this.#options)
  }

  #call(method: Call['method'], path: string, body?: unknown): Call {
    return { method, url: this.target.url + path, body }
  }
}

function tenantPath(route: string, tenant: string): string {
  return resourcePath(`/v1/${route}/`, tenant)
}
