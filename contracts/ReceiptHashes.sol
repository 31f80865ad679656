// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Memory} from "@openzeppelin/contracts/utils/Memory.sol";
import {RLP} from "@openzeppelin/contracts/utils/RLP.sol";

/// The hashes that a claim holds of a receipt, or of its matching logs, computed from the receipt as its trie has it.
library ReceiptHashes {
    using Memory for *;
    using RLP for *;

    struct Log {
        address emitter;
        bytes32[] topics;
        bytes32 dataHash;
    }

    struct Receipt {
        /// The status, or before Byzantium a state root.
        uint256 outcome;
        uint256 cumulativeGasUsed;
        bytes bloom;
        Log[] logs;
    }

    error Malformed();

    /// Fields that a rollup adds after the logs are left out.
    function decode(bytes memory envelope) internal pure returns (Receipt memory) {
        // EIP-2718: a first byte below 0x80 is the type.
        Memory.Slice[] memory fields = envelope.asSlice().slice(envelope[0] < 0x80 ? 1 : 0).readList();
        Memory.Slice[] memory items = fields[3].readList();
        Log[] memory logs = new Log[](items.length);
        for (uint256 i = 0; i < logs.length; i++) logs[i] = decodeLog(items[i].readList());
        return Receipt(fields[0].readUint256(), fields[1].readUint256(), fields[2].readBytes(), logs);
    }

    function hash(Receipt memory receipt) internal pure returns (bytes32) {
        bytes32 logs;
        for (uint256 i = 0; i < receipt.logs.length; i++) logs = append(logs, receipt.logs[i]);
        return keccak256(abi.encode(receipt.outcome, receipt.cumulativeGasUsed, keccak256(receipt.bloom), logs));
    }

    /// The hash of a list of logs with one more. That of no logs is zero.
    function append(bytes32 logs, Log memory log) internal pure returns (bytes32) {
        return keccak256(abi.encodePacked(logs, log.emitter, log.topics, log.dataHash));
    }

    /// As in `eth_getLogs`: an empty list matches anything, and the log needs a topic for each position.
    function matches(Log memory log, address[] calldata addresses, bytes32[][] calldata topics)
        internal
        pure
        returns (bool isMatch)
    {
        if (log.topics.length < topics.length) return false;
        isMatch = addresses.length == 0;
        for (uint256 i = 0; i < addresses.length && !isMatch; i++) isMatch = addresses[i] == log.emitter;
        for (uint256 position = 0; position < topics.length && isMatch; position++) {
            bytes32[] calldata anyOf = topics[position];
            isMatch = anyOf.length == 0;
            for (uint256 i = 0; i < anyOf.length && !isMatch; i++) isMatch = anyOf[i] == log.topics[position];
        }
    }

    function isIn(Log memory log, bytes memory bloom) internal pure returns (bool isHeld) {
        isHeld = holds(bloom, keccak256(abi.encodePacked(log.emitter)));
        for (uint256 i = 0; i < log.topics.length && isHeld; i++) {
            isHeld = holds(bloom, keccak256(abi.encodePacked(log.topics[i])));
        }
    }

    /// A value sets three of a bloom's 2,048 bits, named by the first three pairs of bytes of its hash.
    function holds(bytes memory bloom, bytes32 digest) private pure returns (bool) {
        if (bloom.length != 256) revert Malformed();
        for (uint256 pair = 0; pair < 3; pair++) {
            uint256 bit = uint16(bytes2(digest << (16 * pair))) % 2048;
            if (uint8(bloom[255 - bit / 8]) & (1 << (bit % 8)) == 0) return false;
        }
        return true;
    }

    function decodeLog(Memory.Slice[] memory fields) private pure returns (Log memory) {
        if (fields.length != 3) revert Malformed();
        Memory.Slice[] memory items = fields[1].readList();
        bytes32[] memory topics = new bytes32[](items.length);
        for (uint256 i = 0; i < topics.length; i++) topics[i] = bytes32(ofSize(items[i], 32));
        return Log(address(bytes20(ofSize(fields[0], 20))), topics, keccak256(fields[2].readBytes()));
    }

    function ofSize(Memory.Slice item, uint256 size) private pure returns (bytes memory value) {
        value = item.readBytes();
        if (value.length != size) revert Malformed();
    }
}
