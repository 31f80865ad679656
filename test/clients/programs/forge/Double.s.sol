// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

interface Vm {
    function broadcast() external;
}

interface Token {
    function balanceOf(address holder) external view returns (uint256);
    function transfer(address to, uint256 value) external returns (bool);
}

/// Doubles a holder's balance, so the amount that it sends shows what it read from the fork.
contract Double {
    Vm private constant VM = Vm(address(uint160(uint256(keccak256("hevm cheat code")))));

    function run(Token token, address holder) external {
        uint256 balance = token.balanceOf(holder);
        VM.broadcast();
        token.transfer(holder, balance);
    }
}
