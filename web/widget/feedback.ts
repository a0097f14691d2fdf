import type { Feedback } from '../../shared/wire/feedback.ts'
import { button, element, isComposing } from '../parts/dom.ts'
import type { Host } from './host.ts'
import { icon, THUMB } from './icons.ts'

const COMMENT_CHARS_MAX = 2000

/** Thumbs up and down. A comment is asked for only if the edge keeps a log that someone can read. */
export function feedbackControls({ say, post, problemText }: Host, requestId: string): HTMLElement[] {
  const reply = element('div', { className: 'reply', role: 'status' })

  let chosen: Feedback['rating'] | undefined

  async function send(rating: Feedback['rating'], comment?: string): Promise<void> {
    const before = chosen
    chosen = rating
    try {
      const { logged } = await (await post('/v1/feedback', { requestId, rating, comment })).json()
      for (const thumb of thumbs) thumb.ariaPressed = String(thumb.name === rating)
      if (comment !== undefined) thumbs[1].focus()
      reply.replaceChildren(
        ...(logged && rating === 'down' && comment === undefined ? commentForm() : [say('thanks')]),
      )
    } catch (error) {
      chosen = before
      reply.querySelector('.problem')?.remove()
      reply.append(element('span', { className: 'problem' }, problemText(error)))
    }
  }

  function commentForm(): HTMLElement[] {
    const input = element('input', {
      ariaLabel: say('comment'),
      placeholder: say('comment'),
      maxLength: COMMENT_CHARS_MAX,
      dir: 'auto',
    })
    const submit = button(
      { className: 'plain', onclick: () => send('down', input.value.trim()) },
      say('sendComment'),
    )
    input.onkeydown = (event) => {
      if (event.key === 'Enter' && !isComposing(event)) submit.click()
    }
    return [input, submit]
  }

  const thumbs = (['up', 'down'] as const).map((name) => {
    const ariaLabel = say(name === 'up' ? 'helpful' : 'unhelpful')
    return button(
      {
        name,
        className: 'icon',
        ariaLabel,
        title: ariaLabel,
        ariaPressed: 'false',
        onclick: () => chosen !== name && send(name),
      },
      icon(THUMB),
    )
  })
  return [...thumbs, reply]
}
