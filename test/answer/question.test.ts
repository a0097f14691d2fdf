import { expect, test } from 'vitest'
import { partsOf } from '../../shared/answer/question.ts'

const queriesOf = (question: string, history = []) => partsOf(question, history).map(({ query }) => query)

test.each([
  ['How do I oil a chain, and where do I buy tyres?', ['How do I oil a chain', 'where do I buy tyres?']],
  ['Is the shop open? Which bikes are sold?', ['Is the shop open?', 'Which bikes are sold?']],
  [
    'How do I oil a chain and how often should I do it?',
    ['How do I oil a chain', 'How do I oil a chain how often should I do it?'],
  ],
  ['Wie öle ich die Kette und wo kaufe ich Reifen?', ['Wie öle ich die Kette', 'wo kaufe ich Reifen?']],
  ['链条怎么上油？轮胎在哪里买？', ['链条怎么上油？', '轮胎在哪里买？']],
])('%s is searched for in parts', (question, queries) => {
  expect(queriesOf(question)).toEqual(queries)
})

test.each([
  'How do I oil a chain and a cable?',
  'When and where was the race held?',
  'How do I oil a chain? Thanks!',
  'What does `a ? b : c` do?',
])('%s is one question', (question) => {
  expect(queriesOf(question)).toEqual([question])
})

const after = (answer: string) => [
  { role: 'user', content: 'How do I descale a kettle?' },
  { role: 'assistant', content: answer },
]

test.each([
  ['Use acid [1]. Would you like to know about the warranty?', 'Yes please', /warranty$/],
  ["Use acid [1]. Let me know if you'd like details on returns.", 'ok, go ahead', /returns$/],
  ['Säure hilft [1]. Möchten Sie mehr über die Garantie wissen?', 'Ja, bitte', /Garantie/],
  ['Which model do you have?', 'Brisk 2', /kettle.*model.*Brisk 2$/],
])('after "%s", "%s" takes up the offer', (answer, reply, query) => {
  expect(queriesOf(reply, after(answer))).toEqual([expect.stringMatching(query)])
})

test.each(['No thanks', 'Where is the filter?', 'Tell me about the filter'])('"%s" does not', (reply) => {
  expect(queriesOf(reply, after('Would you like to know about the warranty?'))[0]).not.toContain('warranty')
})
