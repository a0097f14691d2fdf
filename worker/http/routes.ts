import { openApiRoute } from '../../shared/http/router.ts'
import { FEEDBACK_ROUTE } from './feedback.ts'
import { MCP_ROUTE } from './mcp.ts'
import { NATIVE_ROUTES } from './native.ts'
import { CHAT_ROUTE } from './openai-chat.ts'
import { EMBEDDINGS_ROUTE, MODELS_ROUTE } from './openai-embeddings.ts'
import { RESPONSES_ROUTE } from './openai-responses.ts'
import { OPERATION_ROUTES } from './operations.ts'
import type { EdgeRoute } from './route.ts'
import { WIDGET_ROUTES } from './widget.ts'

const API: EdgeRoute[] = [
  ...NATIVE_ROUTES,
  FEEDBACK_ROUTE,
  CHAT_ROUTE,
  RESPONSES_ROUTE,
  EMBEDDINGS_ROUTE,
  MODELS_ROUTE,
  MCP_ROUTE,
  ...OPERATION_ROUTES,
  ...WIDGET_ROUTES,
]

/** Every route of an edge. One that is listed here is both served and described. */
export const EDGE_ROUTES: EdgeRoute[] = [...API, openApiRoute('Nearside edge', API)]
