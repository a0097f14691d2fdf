import { execFile } from 'node:child_process'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { gzipSync } from 'node:zlib'
import { afterAll, describe, expect, it } from 'vitest'
import { packagePath } from '../../node/system/package-path.ts'
import { readCollection } from '../../ops/eval/collection.ts'

const root = mkdtempSync(join(tmpdir(), 'nearside-eval-'))
afterAll(() => rmSync(root, { recursive: true }))

const jsonLines = (...rows) => rows.map((row) => JSON.stringify(row)).join('\n')
const CORPUS = jsonLines(
  { _id: 'kettle', title: 'Kettles', text: 'Descale a kettle with citric acid. Rinse it twice.' },
  { _id: 'bicycle', title: '', text: 'Oil the bicycle chain every month.' },
  { _id: 7, text: 'Cats sleep for about fifteen hours a day.' },
)
const FILES = {
  'corpus.jsonl': CORPUS,
  'queries.jsonl': jsonLines(
    { _id: 'q1', text: 'What do I descale a kettle with?', answers: ['citric acid'] },
    { _id: 'q2', text: 'feline napping habits' },
    { _id: 'unjudged', text: 'bicycle' },
  ),
  'qrels/test.tsv': 'query-id\tcorpus-id\tscore\nq1\tkettle\t1\nq2\t7\t1\n',
}

function collection(changes = {}) {
  const folder = mkdtempSync(join(root, 'collection-'))
  mkdirSync(join(folder, 'qrels'))
  for (const [name, content] of Object.entries({ ...FILES, ...changes })) {
    if (content !== null) writeFileSync(join(folder, name), content)
  }
  return folder
}

function nearsideEval(...args) {
  const command = [packagePath('dist/cli/main.js'), 'eval', '--threads', '1', ...args]
  return promisify(execFile)(process.execPath, command).catch((failure) => failure)
}

describe('nearside eval', () => {
  it('measures each mode with and without reranking, on real models', async () => {
    const runs = join(root, 'runs')
    const { code, stdout } = await nearsideEval(
      collection(),
      '--json',
      '--runs',
      runs,
      '--min',
      'hybrid.ndcg=1',
    )
    expect(code).toBeUndefined()
    const report = JSON.parse(stdout)
    expect(report).toMatchObject({ queries: 2, documents: 3, missed: [] })
    // No word of the second query is in the corpus.
    expect(Object.fromEntries(report.rows.map((row) => [row.name, row.ndcg]))).toEqual({
      hybrid: 1,
      'hybrid+rerank': 1,
      vector: 1,
      'vector+rerank': 1,
      keyword: 0.5,
      'keyword+rerank': 0.5,
    })
    expect(report.rows.map((row) => row.answerInContext)).toEqual(Array(6).fill(1))
    expect(readFileSync(join(runs, 'keyword.trec'), 'utf8')).toBe('q1\tQ0\tkettle\t1\t1\tkeyword\n')
  })

  it('prints a table, and fails when a threshold is missed or was not measured', async () => {
    const flags = '--modes keyword --rerank none --min ndcg=0.6,recall=0.5 --max mrr=0.4,rerankTokens=9'
    const folder = collection({ 'qrels/test.tsv': `${FILES['qrels/test.tsv']}q2\tlion\t1` })
    const { code, stdout, stderr } = await nearsideEval(folder, ...flags.split(' '))
    expect(code).toBe(1)
    expect(stdout).toMatch(/\| keyword \| +0\.5000 \|/)
    expect(stderr.match(/^nearside: .*/gm)).toEqual([
      'nearside: the corpus lacks 1 of the relevant documents, such as "lion"; they count as not found.',
      'nearside: keyword.ndcg is 0.5, below 0.6.',
      'nearside: keyword.mrr is 0.5, above 0.4.',
      'nearside: rerankTokens was not measured for any row.',
    ])
  })

  it.each([
    ['--modes keyword --min hybrid.ndcg=0.5', "this run's rows are keyword, keyword+rerank"],
    ['--min f1=0.5', 'the measures are ndcg'],
    ['--limit 0', 'whole number above zero'],
    ['--split dev', 'Choose --split from: test'],
  ])('refuses %s', async (flags, words) => {
    expect(await nearsideEval(collection(), ...flags.split(' '))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(words),
    })
  })
})

describe('readCollection', () => {
  it.each([
    ['gzip', { 'corpus.jsonl': null, 'corpus.jsonl.gz': gzipSync(CORPUS) }],
    ['a BOM, CRLF and blank lines', { 'corpus.jsonl': `\ufeff${CORPUS.replaceAll('\n', '\r\n\r\n')}` }],
    ['a raw line separator between fields', { 'corpus.jsonl': CORPUS.replace('{', '{"note":"a\u2028b",') }],
    ['qrels with no header', { 'qrels/test.tsv': 'q1\tkettle\t1\r\nq2\t7\t1' }],
    ['UTF-16', { 'corpus.jsonl': Buffer.from(`\ufeff${CORPUS}`, 'utf16le') }],
    ['quoted cells and CR', { 'qrels/test.tsv': '"q1"\t"kettle"\t"1"\r"q2"\t"7"\t"1"' }],
    ['other columns', { 'qrels/test.tsv': '\tscore\tCorpus_ID\tquery-id\n0\t1\tkettle\tq1\n1\t1\t7\tq2' }],
    ['TREC qrels', { 'qrels/test.tsv': 'q1 0 kettle 1\nq2 0 7 1\n' }],
  ])('reads the same collection with %s', async (_, changes) => {
    expect(await readCollection(collection(changes), 'test')).toEqual(
      await readCollection(collection(), 'test'),
    )
  })

  it.each([
    [{ 'corpus.jsonl': `${CORPUS}\n{"_id":` }, /corpus.jsonl, line 4/],
    [{ 'corpus.jsonl': '{"id":"a","text":""}' }, /line 1: "_id"/],
    [{ 'corpus.jsonl': `${CORPUS}\n${CORPUS}` }, /"kettle" is used twice/],
    [{ 'corpus.jsonl': null, 'corpus.jsonl.gz': gzipSync(CORPUS).subarray(0, 60) }, /corpus.jsonl.gz/],
    [{ 'queries.jsonl': null }, /There is no .*queries.jsonl/],
    [{ 'qrels/test.tsv': 'q1\tkettle\t1\nq2\t7\n' }, /test.tsv, line 2/],
    [{ 'qrels/test.tsv': 'q9\tkettle\t1' }, /query "q9" is not in/],
    [{ 'qrels/test.tsv': 'q1\tteapot\t1' }, /none of its documents/],
    [{ 'qrels/test.tsv': 'q1\tkettle\nq2\t7\t1' }, /test.tsv, line 1/],
    [{ 'qrels/test.tsv': 'q1\tkettle\t1\nq2\t7\tn/a' }, /line 2: the grade "n\/a"/],
    [{ 'corpus.jsonl': '[{"_id":"a","text":""}]' }, /one JSON object on each line/],
    [{ 'corpus.jsonl': '' }, /corpus.jsonl: it is empty/],
    [{ 'qrels/test.tsv': '' }, /judges no query/],
  ])('names what is wrong in case %#', async (changes, message) => {
    await expect(readCollection(collection(changes), 'test')).rejects.toThrow(message)
  })
})
