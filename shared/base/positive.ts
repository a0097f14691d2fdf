import { z } from 'zod'

/** A setting that is a whole number above zero. */
export const positiveInt = (fallback: number): z.ZodDefault<z.ZodInt> => z.int().positive().default(fallback)

/** A setting that is above zero, and may have a fraction. */
export const positiveNumber = (fallback: number): z.ZodDefault<z.ZodNumber> =>
  z.number().positive().default(fallback)
