// Math.random gives the same numbers on every visit to a page: a linear congruential generator.
() => {
  let state = [...location.pathname].reduce((sum, letter) => sum * 31 + letter.charCodeAt(0) >>> 0, 1);
  Math.random = () => (state = Math.imul(state, 1664525) + 1013904223 >>> 0) / 2 ** 32;
};
