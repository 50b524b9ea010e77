// Colours for the map, each as red, green, blue and opacity.

const OPACITY = 220;
export const NO_VALUE = [150, 150, 150, 70];
// From blue through grey to red, all of which show on a light and on a dark page.
const RAMP = [[70, 130, 220], [175, 175, 170], [245, 160, 40], [215, 40, 35]];

/** Hues a golden angle apart, in three shades, so that classes near in the alphabet differ. */
export function classColour(number) {
  const [hue, light] = [(210 + number * 137.508) % 360, [0.5, 0.38, 0.64][number % 3]];
  const part = (offset) => {
    const turn = (offset + hue / 30) % 12;
    return Math.round(255 * (light - 0.7 * Math.min(light, 1 - light) * Math.max(-1, Math.min(turn - 3, 9 - turn, 1))));
  };
  return [part(0), part(8), part(4), OPACITY];
}

/** The colour at `share` of the ramp, from 0 to 1. */
export function rampColour(share) {
  const place = Math.max(0, Math.min(0.999, share)) * (RAMP.length - 1);
  const [from, to] = RAMP.slice(Math.floor(place));
  return [...from.map((part, at) => Math.round(part + (to[at] - part) * (place % 1))), OPACITY];
}

export const css = ([red, green, blue]) => `rgb(${red} ${green} ${blue})`;
export const RAMP_CSS = `linear-gradient(to right, ${RAMP.map(css).join(", ")})`;
