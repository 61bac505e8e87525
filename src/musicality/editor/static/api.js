// Requests to the server. A failure is an Error with a message for the user, and a `status`.

export async function request(path, { json, ...options } = {}) {
  let response;
  try {
    response = await fetch(`/api/songs${path}`, { body: json && JSON.stringify(json), ...options });
  } catch {
    throw new Error("the server does not answer");
  }
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  const message = isJson ? (await response.json()).error : await response.text();
  throw Object.assign(new Error(message), { status: response.status });
}

export const requestJson = async (path, options) => (await request(path, options)).json();

export const query = (person) => (person ? `?${new URLSearchParams({ person })}` : "");

export const songLink = (key, person) => `#${key}${query(person)}`;
