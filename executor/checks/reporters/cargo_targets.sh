# Prints the options, each ended by a zero byte, that make Cargo build and run only the tests in these files.
for file; do
  folder=$(dirname -- "$file")
  if [ "${folder##*/}" = tests ] && [ -f "$folder/../Cargo.toml" ]; then
    echo "--test=$(basename -- "$file" .rs)"
  else
    case /$file in
      */src/main.rs | */src/bin/*) echo --bins ;;
      */src/*) [ -f "${file%src/*}src/lib.rs" ] && echo --lib; echo --bins ;;
      *) echo --tests ;;
    esac
  fi
done | sort -u | tr '\n' '\0'
