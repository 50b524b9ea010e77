// Calls to the server. Each names the run that the page shows, and is refused if there is a newer one.

/** The run that the page shows: its id, the project's name, and the raw labels. */
export const project = { run: "", name: "", classes: [] };

export async function call(name, body = {}) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ run: project.run, ...body }),
  };
  const response = await fetch(`api/${name}`, request).catch(() => {
    throw new Error("Not saved: the server has stopped. Run `rennet review` again.");
  });
  if (!response.ok) throw new Error(await response.text());
  if (response.headers.get("Content-Type") !== "application/json") return response.arrayBuffer();
  const { result, error, new_run: isNewRun } = await response.json();
  if (error) throw Object.assign(new Error(error), { isNewRun });
  return result;
}

export const imageUrl = (md5, side = 448) => `images/${md5}?side=${side}`;
