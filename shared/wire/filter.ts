export type JsonValue = string | number | boolean | null | JsonValue[] | { [key: string]: JsonValue }

export type Metadata = Record<string, JsonValue>

/** A metadata filter as it is written in requests and tokens. `docs/search.md` has the operators. */
export type Filter = Record<string, JsonValue>
