/** The base of every Duly error. `detail` is one sentence, and `status` its HTTP status. */
export class DulyError extends Error {
  constructor(
    readonly detail: string,
    readonly status: number,
    options?: ErrorOptions,
  ) {
    super(detail, options);
    this.name = new.target.name;
  }
}

/** The credential is missing or invalid (401), or may not do this (403). */
export class AuthError extends DulyError {}

/** No such thing exists, or it belongs to another user. */
export class NotFoundError extends DulyError {}

/** The input is wrong or past a limit. Nothing was changed. */
export class ValidationError extends DulyError {}

/** A later change stands in the way. */
export class ConflictError extends DulyError {}

/** The server, its store or a model cannot be used at the moment. */
export class UnavailableError extends DulyError {}

/** Too many requests. Try again after `retryAfter` seconds. */
export class RateLimitError extends DulyError {
  constructor(
    detail: string,
    readonly retryAfter: number,
  ) {
    super(detail, 429);
  }
}

export function errorOf(response: Response, body: string): DulyError {
  const { status } = response;
  const detail = detailOf(body) ?? `The server answered with the status ${status}.`;
  if (status === 429) return new RateLimitError(detail, Number(response.headers.get("retry-after")) || 1);
  if ([401, 403].includes(status)) return new AuthError(detail, status);
  if ([400, 413, 422].includes(status)) return new ValidationError(detail, status);
  if ([502, 503, 504, 507].includes(status)) return new UnavailableError(detail, status);
  if (status === 404) return new NotFoundError(detail, status);
  return status === 409 ? new ConflictError(detail, status) : new DulyError(detail, status);
}

function detailOf(body: string): string | undefined {
  try {
    return JSON.parse(body).detail;
  } catch {
    return undefined; // A proxy's page.
  }
}
