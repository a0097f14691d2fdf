/** The runtime takes `undefined`, as the standard says and as `shared/` relies on; its published types do not. */
declare function clearTimeout(timeoutId: number | undefined): void
