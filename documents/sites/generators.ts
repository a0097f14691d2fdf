import { docusaurus } from './generators/docusaurus.ts'
import { hugo } from './generators/hugo.ts'
import { jekyll } from './generators/jekyll.ts'
import { mkdocs } from './generators/mkdocs.ts'
import { starlight } from './generators/starlight.ts'
import { vitepress } from './generators/vitepress.ts'

export const GENERATORS = { vitepress, docusaurus, mkdocs, hugo, jekyll, starlight }

export type GeneratorName = keyof typeof GENERATORS

export const GENERATOR_NAMES = Object.keys(GENERATORS) as GeneratorName[]
