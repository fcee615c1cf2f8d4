// Carries news from one part of the page to others that it does not know.

export function channel() {
  const listeners = [];
  return {
    listen: (listener) => listeners.push(listener),
    tell: (...news) => listeners.forEach((listener) => listener(...news)),
  };
}
