#include "http/http1/reader.hpp"

#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace seawall::http {
namespace {

using namespace std::string_literals;

const std::string post = "POST / HTTP/1.1\r\nHost: a\r\n";
const std::string chunked_post = post + "Transfer-Encoding: chunked\r\n\r\n";

std::string lines(Fields fields) {
  std::string text;
  for (const Field& field : fields) {
    text.append(field.name).append("=").append(field.value).append(";");
  }
  return text;
}

/// Offers bytes the way a socket does, each time from fresh memory of just the right size.
template <class Head>
struct Reading {
  explicit Reading(const Limits& limits = {}, bool bodiless = false) : reader(limits) {
    reader.start(bodiless);
  }

  Reading& add(std::string_view bytes) {
    unused += bytes;
    while (!unused.empty() && !done && refusal == 0) {
      const std::vector<char> copy(unused.begin(), unused.end());
      const Piece piece = reader.read({copy.data(), copy.size()});
      body += piece.body;
      done = piece.last;
      trailers = done ? lines(reader.trailers()) : "";
      refusal = piece.kind == Piece::Kind::violation ? reader.violation().status : 0;
      unused.erase(0, piece.used);
      if (piece.used == 0) {
        break;
      }
    }
    return *this;
  }

  MessageReader<Head> reader;
  std::string unused;
  std::string body;
  std::string trailers;
  int refusal = 0;
  bool done = false;
};

using Request = Reading<RequestHead>;
using Response = Reading<ResponseHead>;

TEST(MessageReader, AChunkedMessageReadsTheSameWhereverItIsSplit) {
  struct Case {
    std::string chunks;
    std::string body;
    std::string trailers;
  };
  for (const Case& each : std::vector<Case>{
           {"0\r\n\r\n", "", ""},
           {"000;a=b\r\n\r\n", "", ""},
           {"0\r\nSum: 1\r\n\r\n", "", "Sum=1;"},
           {"1\r\nx\r\n0\r\n\r\n", "x", ""},
           {"5;a=\"b c\"\r\n0\r\n\r\n\r\nA\r\n0123456789\r\n0\r\nA: 1\r\nB: 2\r\n\r\n",
            "0\r\n\r\n0123456789", "A=1;B=2;"}}) {
    const std::string text = chunked_post + each.chunks + "GET";
    for (std::size_t first = 0; first <= text.size(); ++first) {
      for (std::size_t second = first; second <= text.size(); ++second) {
        Request read;
        read.add(text.substr(0, first)).add(text.substr(first, second - first));
        read.add(text.substr(second));
        ASSERT_TRUE(read.done && read.body == each.body && read.trailers == each.trailers &&
                    read.unused == "GET")
            << each.chunks << " split at " << first << " and " << second;
      }
    }
  }
}

TEST(MessageReader, RefusesARequestThatCouldBeReadInTwoWaysWholeOrByteByByte) {
  for (const std::string& text : {
           post + "Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n",
           post + "Transfer-Encoding: chunked\r\nContent-Length: 3\r\n\r\n",
           post + "Transfer-Encoding: gzip\r\nContent-Length: 3\r\n\r\n",
           post + "Transfer-Encoding: gzip\r\n\r\n",
           post + "Transfer-Encoding: identity\r\n\r\n",
           post + "Transfer-Encoding:\r\n\r\n",
           post + "Transfer-Encoding: chunked, gzip\r\n\r\n",
           post + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n",
           post + "Transfer-Encoding : chunked\r\n\r\n",
           post + "Content-Length: 3\r\nContent-Length: 4\r\n\r\n",
           post + "Content-Length: 3, 4\r\n\r\n",
           post + "Content-Length: +3\r\n\r\n",
           post + "Content-Length: -1\r\n\r\n",
           post + "Content-Length: 0x3\r\n\r\n",
           post + "Content-Length:\r\n\r\n",
           post + "Content-Length: 99999999999999999999\r\n\r\n",
           post + "A: b\r\n c\r\n\r\n",
           post + "A: b\nContent-Length: 3\r\n\r\n",
           post + "A: b\rc\r\n\r\n",
           post + "A: b\0c\r\n\r\n"s,
           post + "Host: b\r\n\r\n",
           "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"s,
           "GET / HTTP/1.1\r\n\r\n"s,
           "GET / HTTP/1.1\r\n Host: a\r\n\r\n"s,
           "GET / HTTP/1.1\r\nHost: a b\r\n\r\n"s,
           "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n"s,
           "GET / HTTP/1.1\nHost: a\n\n"s,
           "GET a HTTP/1.1\r\nHost: a\r\n\r\n"s,
           "GET * HTTP/1.1\r\nHost: a\r\n\r\n"s,
           "GET /a#b HTTP/1.1\r\nHost: a\r\n\r\n"s,
           "GET http://user@a/ HTTP/1.1\r\nHost: a\r\n\r\n"s,
           "GET http:/// HTTP/1.1\r\nHost: a\r\n\r\n"s,
           "PRI * HTTP/2.0\r\n\r\n"s,
           "\x16\x03\x01"s,
           chunked_post + "zz\r\nab\r\n",
           chunked_post + "1\r\nab\r\n0\r\n\r\n",
           chunked_post + "1\na\r\n0\r\n\r\n",
           chunked_post + "10000000000000000\r\n",
           chunked_post + "0\r\nA: b\r\n c\r\n\r\n",
           chunked_post + "0\r\nContent-Length: 3\r\n\r\n",
       }) {
    EXPECT_EQ(Request{}.add(text).refusal, 400) << text;
    Request slowly;
    for (const char byte : text) {
      slowly.add({&byte, 1});
    }
    EXPECT_EQ(slowly.refusal, 400) << text;
  }
}

TEST(MessageReader, ACodingUnderChunkedIsNotImplemented) {
  for (const char* codings : {"gzip, chunked", "gzip\r\nTransfer-Encoding: chunked"}) {
    EXPECT_EQ(Request{}.add(post + "Transfer-Encoding: " + codings + "\r\n\r\n").refusal, 501);
  }
}

TEST(MessageReader, EqualLengthsCountAsOne) {
  Request read;
  read.add(post + "Content-Length: 2, 2\r\nContent-Length: 2\r\n\r\nabc");
  EXPECT_TRUE(read.done);
  EXPECT_EQ(read.body, "ab");
  EXPECT_EQ(read.reader.head().length, 2U);
}

TEST(MessageReader, KeepsOnlyEndToEndFields) {
  Request read;
  read.add(post +
           "Secret: 1\r\nConnection: SECRET , other\r\nKeep-Alive: 5\r\nTE: trailers\r\nKept: a\r\n"
           "Upgrade: h2c\r\nProxy-Connection: x\r\nconnection: Late\r\nlate: 1\r\nEmpty:\r\n\r\n");
  EXPECT_EQ(lines(read.reader.head().fields), "Kept=a;Empty=;");
  EXPECT_EQ(read.reader.head().authority, "a");
}

TEST(MessageReader, ATrailerCannotChangeTheConnection) {
  Request read;
  read.add(chunked_post + "0\r\nConnection: close\r\nHost: b\r\nSum: 1\r\n\r\n");
  EXPECT_EQ(read.trailers, "Sum=1;");
  EXPECT_TRUE(read.reader.keep_alive());
}

TEST(MessageReader, AnAbsoluteTargetNamesTheHost) {
  Request read;
  read.add("GET HTTP://b:81?q HTTP/1.1\r\nHost: a\r\n\r\n");
  EXPECT_EQ(read.reader.head().authority, "b:81");
  EXPECT_EQ(read.reader.head().target, "/?q");
}

TEST(MessageReader, BoundsHeadsChunkLinesAndTrailers) {
  const Limits limits{.head_size = 100, .head_fields = 3};
  const std::string filler(100, 'a');
  const auto head_of = [](std::size_t size) {
    return post + "A: " + std::string(size - post.size() - 7, 'a') + "\r\n\r\n";
  };
  EXPECT_TRUE(Request{limits}.add(head_of(100)).done);
  EXPECT_EQ(Request{limits}.add(head_of(101)).refusal, 431);
  EXPECT_EQ(Request{limits}.add("GET /" + filler).refusal, 414);
  EXPECT_TRUE(Request{limits}.add(post + "A:\r\nB:\r\n\r\n").done);
  EXPECT_EQ(Request{limits}.add(post + "A:\r\nB:\r\nC:\r\n\r\n").refusal, 431);
  EXPECT_EQ(Request{limits}.add(chunked_post + "1;" + filler).refusal, 431);
  EXPECT_EQ(Request{limits}.add(chunked_post + "1;" + filler + "\r\n").refusal, 431);
  EXPECT_EQ(Request{limits}.add(chunked_post + "0\r\nA: " + filler).refusal, 431);
  EXPECT_EQ(Request{limits}.add(chunked_post + "0\r\nA:\r\nB:\r\nC:\r\nD:\r\n\r\n").refusal, 431);
}

TEST(MessageReader, BodiesHaveNoLimit) {
  Request read;
  read.add(post + "Content-Length: 9999999999\r\n\r\nabc");
  EXPECT_EQ(read.refusal, 0);
  EXPECT_EQ(read.body, "abc");
}

TEST(MessageReader, KnowsWhichResponsesHaveNoBody) {
  EXPECT_TRUE(Response{}.add("HTTP/1.1 204 No Content\r\n\r\n").done);
  EXPECT_TRUE(Response{}.add("HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n").done);
  EXPECT_TRUE(Response{}.add("HTTP/1.1 103 Hints\r\n\r\n").done);
  EXPECT_TRUE(Response({}, true).add("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n").done);
  EXPECT_TRUE(Response{}.add("HTTP/1.1 200 OK\r\n\r\n").reader.ends_at_close());
}

TEST(MessageReader, AcceptsAStatusLineWithNoReason) {
  EXPECT_EQ(Response{}.add("HTTP/1.1 200\r\nContent-Length: 1\r\n\r\nx").body, "x");
}

TEST(MessageReader, AnUntidyResponseHeadIsPassedOnCleanWholeOrByteByByte) {
  struct Case {
    std::string head;
    std::string fields;
    bool reusable = true;
  };
  const std::string ok = "HTTP/1.1 200 OK\r\n";
  const std::string chunked = "Transfer-Encoding: chunked\r\n";
  const std::vector<Case> cases{
      {ok + "A: b;\r\n \t c\r\n" + chunked + "\r\n", "A=b; c;"},
      {ok + "A \t: b\r\nTransfer-Encoding : chunked\r\n\r\n", "A=b;"},
      {ok + "A: b\x01z\rB: c\r\n" + chunked + "\r\n", "A=b z B: c;"},
      {"HTTP/1.1  200\nA: b\nTransfer-Encoding: chunked\n\n", "A=b;"},
      {ok + "No field\r\nA B: c\r\nA: b\r\n" + chunked + "\r\n", "A=b;", false},
      {ok + chunked + chunked + "\r\n", "", false},
      {ok + "Content-Length: 9\r\n" + chunked + "\r\n", "", false},
      {ok + chunked + "Content-Length: 9\r\n\r\n", "", false},
      {"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n" + chunked + "\r\n", "", false}};
  for (const Case& each : cases) {
    const std::string text = each.head + "2\r\nok\r\n0\r\n\r\n";
    for (const std::size_t step : {text.size(), std::size_t{1}}) {
      Response read;
      for (std::size_t at = 0; at < text.size(); at += step) {
        read.add(text.substr(at, step));
      }
      ASSERT_TRUE(read.done) << text;
      EXPECT_EQ(read.body, "ok");
      EXPECT_EQ(lines(read.reader.head().fields), each.fields);
      EXPECT_FALSE(read.reader.head().length);
      EXPECT_EQ(read.reader.keep_alive(), each.reusable) << text;
    }
  }
}

TEST(MessageReader, RefusesResponsesThatItCannotPassOnFaithfully) {
  for (const char* text :
       {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length : 1\r\nContent-Length: 2\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n", "HTTP/\n\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n", "HTTP/1.1 101 Switching\r\n\r\n",
        "HTTP/1.1 099 Low\r\n\r\n", "SSH-2.0-OpenSSH\r\n\r\n"}) {
    EXPECT_NE(Response{}.add(text).refusal, 0) << text;
  }
}

}  // namespace
}  // namespace seawall::http
